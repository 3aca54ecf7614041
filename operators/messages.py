"""Messages from `core` and `scene` in the user's language."""

import bpy
from bpy.app.translations import pgettext_iface, pgettext_rpt

from ..core.messages import FOR_SCRIPTS, Message, Term

# Blender's own translations come first in the default context, where "Feet" is a length.
CONTEXT = "Keypose"


def label(text: str) -> str:
    return str(pgettext_iface(text, CONTEXT))


def translate(message: str, operator: bpy.types.Operator | None = None) -> str:
    """With the interface's labels. Given an operator that a script called, with its names."""
    if not isinstance(message, Message):
        return str(pgettext_rpt(message))
    is_scripted = operator and not (operator.options.is_invoke or operator.options.is_repeat)
    if is_scripted and (isinstance(message, Term) or message.template in FOR_SCRIPTS):
        return str(message)
    text = str(pgettext_rpt(message.template, CONTEXT))
    arguments = [
        translate(argument, operator) if isinstance(argument, Message) else argument
        for argument in message.arguments
    ]
    return text.format(*arguments) if arguments else text
