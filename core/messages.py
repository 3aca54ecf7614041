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
    "NOISY": "This capture looks noisy: Noisy Capture cleans it",
    "SLIDES": "The feet slide in this capture: Lock Feet plants them",
    "SHEARED": '"{}" is {} % off at frame {}, as the file cannot store a sheared bone',
    "NOT_EXPORTED": "Exported without their own animation: {}",
    "NO_FACES": "Left out, for having no faces: {}",
    "NO_TEXTURE": "Exported without these textures, whose files are missing: {}",
    "HEIGHT": '"{}" is {} m tall in this file: Scale to a Person\'s Size changes that',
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
# Scripts and batch also need an option's name. By template: some of its words, and theirs.
FOR_SCRIPTS = {
    NOTES["NOISY"]: ("Noisy Capture", "Noisy Capture (denoise)"),
    NOTES["SLIDES"]: ("Lock Feet", "Lock Feet (lock_feet)"),
    NOTES["HEIGHT"]: ("Size", "Size (height)"),
    '"{}" has a value that is not finite at frame {}: Noisy Capture fills it': (
        "Noisy Capture",
        "Noisy Capture (denoise)",
    ),
    "A count of {} is impossible with a Minimum Length of {}: the largest possible is {}": (
        "Minimum Length",
        "min_length",
    ),
    'The interpolation must be Linear or Cubic, not "{}"': ("Linear or Cubic", "LINEAR or CUBIC"),
    "It is not {} text: set BVH Encoding, such as shift_jis, gbk, cp1252 or utf-16": (
        "set BVH Encoding",
        "name its encoding with --encoding",
    ),
    "It is not BVH, which starts with HIERARCHY, or it needs another BVH Encoding": (
        "another BVH Encoding",
        "--encoding",
    ),
    'The clip is for another skeleton than "{}": make the library for this character': (
        "for this character",
        "with --onto",
    ),
}


class Message(str):
    """Reads as the English sentence for a script. The interface fills in the template instead.

    Users' own text goes into the arguments.
    """

    template: str
    arguments: tuple[str, ...]

    def __new__(cls, template: str, *arguments: object) -> Self:
        words = tuple(map(_written, arguments))
        text = template.replace(*FOR_SCRIPTS[template]) if template in FOR_SCRIPTS else template
        message = super().__new__(cls, text.format(*words) if words else text)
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


class Term(Message):
    """An argument that scripts know by a name, and the interface by a label."""

    def __new__(cls, label: str, name: str) -> Self:
        term = str.__new__(cls, name)
        term.template, term.arguments = label, ()
        return term

    def __reduce__(self) -> tuple[Any, ...]:
        return Term, (self.template, str(self))


def listed(names: Iterable[str]) -> str:
    """The first three names in alphabetical order, for a message."""
    ordered = sorted(names)
    return ", ".join(ordered[:3]) + (", …" if ordered[3:] else "")


def _written(argument: object) -> str:
    """An argument as text. Whole floats, such as frames, get no trailing zero."""
    if isinstance(argument, Message):
        return argument
    return f"{argument:.10g}" if isinstance(argument, float) else str(argument)
