"""Brings the results in a file that was opened, or appended from, up to date."""

import bpy

from ..scene.actions.edit_fields import PROPERTY


@bpy.app.handlers.persistent
def upgrade_results(*_: object) -> None:
    if any(PROPERTY in action for action in bpy.data.actions):
        from ..scene.store import upgrading

        upgrading.stamp_earlier_results()
