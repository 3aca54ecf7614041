"""The demo's second half, inside Blender: turn the take's first walk into a sneaking loop."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import bpy

CROUCH, STOOP = 0.12, 0.3  # metres and radians


def load_checkout() -> None:
    """As enabling the extension would."""
    spec = spec_from_file_location("keypose", Path(__file__).resolve().parents[1] / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    keypose = sys.modules["keypose"] = module_from_spec(spec)
    spec.loader.exec_module(keypose)
    keypose.register()


def nudge(bone: bpy.types.PoseBone, path: str, axis: int, amount: float) -> None:
    """Key a change on every key pose."""
    scene = bpy.context.scene
    scene.frame_set(round(bone.id_data.animation_data.action.frame_start))
    values = {}
    while scene.frame_current not in values:
        values[scene.frame_current] = getattr(bone, path)[axis] + amount
        bpy.ops.keypose.jump_to_key_pose()
    for frame, value in values.items():
        getattr(bone, path)[axis] = value
        bone.keyframe_insert(path, index=axis, frame=frame)


def main(take: str, scene: str, game_file: str) -> None:
    load_checkout()
    bpy.ops.wm.open_mainfile(filepath=take)
    obj, ops = bpy.context.object, bpy.ops.keypose
    ops.show_clip(name="sample A")
    ops.extract(denoise=True, lock_feet=True, loop=True, root_motion="EXTRACT", output="LAYERS")

    nudge(obj.pose.bones["Hips"], "location", 1, -CROUCH)
    nudge(obj.pose.bones["Spine"], "rotation_euler", 0, STOOP)
    ops.hold_contacts()

    obj.animation_data.action.name = "Sneak"
    ops.export_gltf(filepath=game_file)
    ops.save_storyboard(filepath=str(Path(scene).with_suffix(".png")))
    bpy.ops.wm.save_as_mainfile(filepath=scene)


main(*sys.argv[-3:])
