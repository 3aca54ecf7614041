"""The one error that is meant for users."""

from .messages import Message


class KeyposeError(Exception):
    """The request cannot be met. The message names the cause, and nothing was changed."""

    def __init__(self, template: str, *arguments: object) -> None:
        finished = isinstance(template, Message)
        self.message = template if finished else Message(template, *arguments)
        super().__init__(self.message)
