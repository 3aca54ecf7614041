"""Run the operator as a script would, and look at what it leaves in the file."""

import bpy
import numpy as np
import pytest
from playback import Recording, assert_promise, curves_of, keyed_frames, keys_of, measured_bones

from keypose.scene import results
from keypose.scene.actions import playing
from keypose.scene.subjects.armature import read_rig


def extract(**options):
    """Extract from the active armature, and return the report."""
    assert bpy.ops.keypose.extract(**options) == {"FINISHED"}
    return results.report_of(playing.current(bpy.context.object))


def keeps_promise(obj, frames=None, **options):
    """Extract, check the tolerance's promise on the scene frames, and return the report."""
    source = Recording(obj, frames)
    report = extract(**options)
    key_frames = playing.scene_frames(obj, np.array(report.key_frames))
    assert_promise(source, key_frames, options.get("tolerance", 1.0))
    return report


def reduces(obj, frames=None, **options):
    """As `keeps_promise`, for smooth motion, where keying most samples would be cheating."""
    report = keeps_promise(obj, frames, **options)
    assert len(report.keyed_frames) <= report.samples / 2
    return report


def with_mended_tails(obj):
    """A recording of a rig whose tails an importer may have made up."""
    rig = read_rig(obj)
    tails = dict(zip(rig.names, rig.tails.tolist(), strict=True))
    return Recording(obj, size=rig.size, tails=[tails[bone.name] for bone in measured_bones(obj)])


def reduces_with_mended_tails(obj):
    """As `reduces`, where an importer made the tails up. The caller checks the size."""
    source = with_mended_tails(obj)
    report = extract()
    assert_promise(source, report.key_frames)
    assert len(report.keyed_frames) <= report.samples / 2
    return report


def refuses(message, **options):
    """Check that extracting fails with one line that matches, and changes nothing."""
    before = snapshot()
    with pytest.raises(RuntimeError, match=message) as failure:
        bpy.ops.keypose.extract(**options)
    assert len(str(failure.value).strip().splitlines()) == 1
    assert snapshot() == before


def poses_of(obj):
    """The frames on which the active action has keys."""
    return keyed_frames(curves_of(obj)).tolist()


def whole_body_frames(obj):
    """Those of them on which the whole body is keyed."""
    return results.key_frames(playing.current(obj)).tolist()


def curve_of(owner, name, index=0):
    return curves_of(owner.id_data).find(owner.path_from_id(name), index=index)


def contents(curves):
    """All that shapes the curves, in a form that compares exactly."""
    return {
        (curve.data_path, curve.array_index): (
            [keys_of(curve, field).tobytes() for field in ("co", "handle_left", "handle_right")],
            [(key.interpolation, key.type) for key in curve.keyframe_points],
            [modifier.type for modifier in curve.modifiers],
            (curve.mute, curve.lock, curve.extrapolation, curve.group and curve.group.name),
        )
        for curve in curves
    }


def action_contents(action):
    """The `contents` of each slot."""
    if bpy.app.version < (4, 4):
        return [contents(action.fcurves)]
    strips = (strip for layer in action.layers for strip in layer.strips)
    return [contents(bag.fcurves) for strip in strips for bag in strip.channelbags]


def snapshot():
    """The file's animation."""
    actions = {a.name: (action_contents(a), a.use_fake_user, *a.keys()) for a in bpy.data.actions}
    playing_now = {o.name: getattr(o.animation_data, "action", None) for o in bpy.data.objects}
    return actions, playing_now, bpy.context.scene.frame_current_final


def reload(folder):
    """Save the file and open it again. Returns the active object."""
    path = str(folder / "saved.blend")
    bpy.ops.wm.save_as_mainfile(filepath=path)
    bpy.ops.wm.open_mainfile(filepath=path)
    return bpy.context.view_layer.objects.active
