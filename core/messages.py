"""Sentences for users, which keep their template so that an interface can translate them."""

from collections.abc import Iterable
from typing import Any, Self

NOTES = {
    "T_POSE": "Frame {} is a calibration pose: it is kept, on top of the count",
    "SMALL_MOTION": "The motion is small, so it is kept within {} %",
    "LOST_TURNS": "Too few key poses to turn the way the source does: {}",
    "EARLIER_RESULT": "Errors include those of the bones that kept their earlier result",
    "EARLIER_FOLLOWED": "Errors include those of the earlier result of {}",
    "DENOISED": "Errors are measured from the cleaned motion",
    "NOISY": "This capture looks noisy: Noisy Capture (denoise) cleans it",
    "SLIDES": "The feet slide in this capture: Lock Feet (lock_feet) plants them",
    "SHEARED": '"{}" is {} % off at frame {}, as the file cannot store a sheared bone',
    "NOT_EXPORTED": "Exported without their own animation: {}",
    "NO_FACES": "Left out, for having no faces: {}",
    "NO_TEXTURE": "Exported without these textures, whose files are missing: {}",
    "HEIGHT": '"{}" is {} m tall in this file: Scale to a Person\'s Size (height) changes that',
    "MORE_KEYS": "The result has more keys than its source: {} against {}",
    "STRAY_KEY": "The key at frame {} lies far from all others, and is kept as it is",
    "NO_BONES": "The source has curves for missing bones or shape keys: {}",
    "LAYERS": "Flatten the layers before using Blender's own exporters",
    "LONE_CYCLE": "Nothing repeats here, so the loop is one action that ends as it began",
    "NOT_LOOPED": "Nothing repeats in this clip",
    "LEFT_OUT": "Left out as a calibration pose: frames {} to {}",
    "TEXT": "{}",  # from a result that stored only the sentence
}
# The notes that are no cause for concern.
REMARKS = ("DENOISED", "LEFT_OUT", "LAYERS")


class Message(str):
    """Reads as the English sentence. Users' own text goes into the arguments."""

    template: str
    arguments: tuple[str, ...]

    def __new__(cls, template: str, *arguments: object) -> Self:
        words = tuple(map(_written, arguments))
        message = super().__new__(cls, template.format(*words) if words else template)
        message.template, message.arguments = template, words
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return Message, (self.template, *self.arguments)


class Note(Message):
    """Something to know about a result. Scripts can go by its code, which outlives the wording."""

    code: str

    def __new__(cls, code: str, *arguments: object) -> Self:
        note = super().__new__(cls, NOTES[code], *arguments)
        note.code = code
        return note

    def __reduce__(self) -> tuple[Any, ...]:
        return Note, (self.code, *self.arguments)


def listed(names: Iterable[str]) -> str:
    """The first three names in alphabetical order, for a message."""
    ordered = sorted(names)
    return ", ".join(ordered[:3]) + (", …" if ordered[3:] else "")


def _written(argument: object) -> str:
    """An argument as text. Whole floats, such as frames, get no trailing zero."""
    if isinstance(argument, Message):
        return argument
    return f"{argument:.10g}" if isinstance(argument, float) else str(argument)
