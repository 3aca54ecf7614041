"""The one error that is meant for users."""


class KeyposeError(Exception):
    """The request cannot be met. The message names the cause, and nothing was changed."""
