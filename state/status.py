"""What is going on right now, for the panel and the overlays to show."""

from dataclasses import dataclass, field
from typing import Any

import bpy


@dataclass
class Status:
    running: list[Any] = field(default_factory=list)  # our modal operators
    stage: str = ""
    done: float = 0  # the share of the running job
    preview: Any = None  # the key frames that the slider's value would give
    preview_main: Any = None  # while there is a preview, its main poses
    previews_main_only: bool = False  # whether the preview lacks the breakdowns
    slider_y: int | None = None  # where the slider was dragged, in the window


now = Status()


def stop_all() -> None:
    for operator in now.running[:]:
        operator.cancel(bpy.context)


def redraw(*region_types: str, editors: tuple[str, ...] = ("VIEW_3D", "DOPESHEET_EDITOR")) -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if area.type in editors and region.type in region_types:
                    region.tag_redraw()
