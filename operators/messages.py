"""Messages from `core` and `scene` in the user's language."""

from bpy.app.translations import pgettext_rpt

from ..core.messages import Message


def translate(message: str) -> str:
    if not (isinstance(message, Message) and message.arguments):
        return str(pgettext_rpt(str(message)))
    arguments = (
        translate(argument) if isinstance(argument, Message) else argument
        for argument in message.arguments
    )
    return str(pgettext_rpt(message.template).format(*arguments))
