"""Messages from `core` and `scene` in the user's language."""

from bpy.app.translations import pgettext_rpt

from ..core.messages import Message


def translate(message: str) -> str:
    if not (isinstance(message, Message) and message.arguments):
        return str(pgettext_rpt(str(message)))
    arguments = (
        translate(each) if isinstance(each, Message) else each for each in message.arguments
    )
    return str(pgettext_rpt(message.template).format(*arguments))
