"""The mouse and keyboard input that all drags share. It follows Blender's own transform tools."""

from collections.abc import Sequence
from enum import Enum, auto

import bpy
from bpy.app.translations import pgettext_iface

from .base import NAVIGATION_EVENTS

PRECISION = 0.1  # the share of the mouse's movement that counts while Shift is held
AXES = ("X", "Y", "Z")
WHEEL = {"WHEELUPMOUSE": 1, "WHEELDOWNMOUSE": -1, "PAGE_UP": 1, "PAGE_DOWN": -1}
# Characters are read from the kind of key, since Shift changes the text that a key gives.
DIGITS = ("ZERO", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE")
CHARACTERS = {
    **{key: str(digit) for digit, key in enumerate(DIGITS)},
    **{f"NUMPAD_{digit}": str(digit) for digit in range(10)},
    **dict.fromkeys(("PERIOD", "NUMPAD_PERIOD", "COMMA"), "."),
    **dict.fromkeys(("MINUS", "NUMPAD_MINUS"), "-"),
}
LONGEST_NUMBER = 12  # characters


class Intent(Enum):
    """What an event asks of a drag."""

    NOTHING = auto()
    MOVE = auto()  # the pointer, a typed number or the axis lock has changed
    RESIZE = auto()  # the wheel has turned: see `resized`
    NAVIGATE = auto()  # the event belongs to the view
    CONFIRM = auto()
    CANCEL = auto()


class DragInput:
    """Give `read` each event of a modal operator, and then look at `pointer` or `typed`.

    A drag `in_space` takes axis locks, and three numbers with Tab between them.
    """

    def __init__(self, event: bpy.types.Event, in_space: bool = False) -> None:
        self.in_space = in_space
        self._mouse = (event.mouse_x, event.mouse_y)
        # In the window's pixels. The pointer is the mouse, but slower while Shift is held.
        self.start = self.pointer = (float(event.mouse_x), float(event.mouse_y))
        self.axes: tuple[int, ...] = (0, 1, 2) if in_space else (0,)  # those that may change
        self._fields, self._field = [""], 0

    def read(self, event: bpy.types.Event) -> Intent:
        if event.type == "MOUSEMOVE":
            self._follow_mouse(event)
            return Intent.NOTHING if any(self._fields) else Intent.MOVE
        if event.value == "PRESS":
            if event.type in {"ESC", "RIGHTMOUSE"}:
                return Intent.CANCEL
            if event.type in {"LEFTMOUSE", "RET", "NUMPAD_ENTER", "SPACE"}:
                return Intent.CONFIRM
            if event.type in WHEEL:
                return Intent.RESIZE
            if self._lock(event) or self._type(event):
                return Intent.MOVE
        return Intent.NAVIGATE if event.type.startswith(NAVIGATION_EVENTS) else Intent.NOTHING

    @property
    def typed(self) -> tuple[float, ...] | None:
        """The typed offset, which overrides the mouse: one number, or X, Y and Z in space."""
        if not any(self._fields):
            return None
        numbers = dict(zip(self.axes, map(_number, self._fields), strict=False))
        return tuple(numbers.get(axis, 0.0) for axis in range(3 if self.in_space else 1))

    def locked(self, offset: Sequence[float]) -> tuple[float, ...]:
        """The offset without its parts along the locked axes."""
        return tuple(part if axis in self.axes else 0.0 for axis, part in enumerate(offset))

    def show(self, context: bpy.types.Context, state: str, *hints: str) -> None:
        """Put the translated state into the editor's header, and the hints into the status bar."""
        parts = [state]
        if any(self._fields):
            fields = (f + "|" * (i == self._field) for i, f in enumerate(self._fields))
            parts.append(" ".join(f"[{field}]" for field in fields))
        if self.in_space and len(self.axes) < len(AXES):
            parts.append(
                pgettext_iface("Moving along {}").format(" ".join(AXES[a] for a in self.axes))
            )
        if context.area:
            context.area.header_text_set("      ".join(parts))
        keys = [pgettext_iface("Type a number, or hold Shift for precision")]
        if self.in_space:
            keys.append(pgettext_iface("X, Y or Z to lock an axis"))
        keys.append(pgettext_iface("Click to confirm, Esc to cancel"))
        context.workspace.status_text_set("      ".join(filter(None, (*keys, *hints))))
        _redraw(context)

    def _follow_mouse(self, event: bpy.types.Event) -> None:
        speed = PRECISION if event.shift else 1
        (x, y), (last_x, last_y) = self.pointer, self._mouse
        self.pointer = (x + speed * (event.mouse_x - last_x), y + speed * (event.mouse_y - last_y))
        self._mouse = (event.mouse_x, event.mouse_y)

    def _lock(self, event: bpy.types.Event) -> bool:
        """X keeps the drag on that axis, and Shift X off it. The same key again frees it."""
        if not self.in_space or event.type not in AXES or event.is_repeat:
            return False
        pressed = AXES.index(event.type)
        axes = tuple(axis for axis in range(3) if (axis == pressed) != event.shift)
        self.axes = (0, 1, 2) if axes == self.axes else axes
        del self._fields[len(self.axes) :]
        self._field = min(self._field, len(self._fields) - 1)
        return True

    def _type(self, event: bpy.types.Event) -> bool:
        text = self._fields[self._field]
        # On some layouts, such as the French, the digits lie on other keys.
        is_numeric = event.ascii and event.ascii in "0123456789.-"
        character = event.ascii if is_numeric else CHARACTERS.get(event.type)
        if event.type == "TAB":
            self._field = (self._field + 1) % len(self.axes)
            self._fields += [""] * (self._field + 1 - len(self._fields))
            return True
        if event.type == "BACK_SPACE":
            text = "" if event.ctrl else text[:-1]
        elif character == "-":
            text = text[1:] if text.startswith("-") else "-" + text
        elif character and len(text) < LONGEST_NUMBER and not (character == "." and "." in text):
            text += character
        else:
            return False
        self._fields[self._field] = text
        return True


def resized(falloff: float, event: bpy.types.Event) -> float:
    """The falloff after a turn of the wheel."""
    return max(falloff + WHEEL[event.type] * max(falloff // 8, 1), 2)


def begin(operator: bpy.types.Operator, context: bpy.types.Context, cursor: str) -> set[str]:
    context.window.cursor_modal_set(cursor)
    context.window_manager.modal_handler_add(operator)
    return {"RUNNING_MODAL"}


def end(context: bpy.types.Context) -> None:
    """Give the cursor, the header and the status bar back to Blender."""
    context.window.cursor_modal_restore()
    if context.area:
        context.area.header_text_set(None)
    context.workspace.status_text_set(None)
    _redraw(context)


def _number(text: str) -> float:
    return float(text) if text.strip("-.") else 0.0


def _redraw(context: bpy.types.Context) -> None:
    for area in context.screen.areas:
        area.tag_redraw()
