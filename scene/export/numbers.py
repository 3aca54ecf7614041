"""Samples a take's shape keys and camera lenses for export.

These are "numbers": animated values that are not transforms. They come out as a `Motion` with a
limit for each channel, which the usual fit can reduce.
"""

from collections.abc import Iterator
from dataclasses import replace

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.model.motion import Motion, Number
from ...core.model.promise import PERCENT
from ...core.model.rig import NUMBER, Rig, Skin
from ...core.steps import Array, Steps, chunks
from ..actions import keys, stack, staging
from ..playback.transforms import PLAYING
from ..subjects.shape_keys import ShapeKeys
from ..subjects.subject import Channel, Subject
from .parts import parts
from .refit import motion_of
from .takes import Take


def number_blocks(take: Take) -> Iterator[tuple[bpy.types.Object, bpy.types.ID]]:
    """Each object whose shape keys or camera the take animates, with that block."""
    objects = {take.obj} if isinstance(take.subject, ShapeKeys) else take.only or parts(take.obj)
    for obj in sorted(objects, key=lambda obj: obj.name):
        block = obj.data if obj.type == "CAMERA" else getattr(obj.data, "shape_keys", None)
        if block in take.clips or (block and block.animation_data and block.animation_data.drivers):
            yield obj, block


def can_store(subject: Subject) -> bool:
    """Whether a file can hold the subject. Shape keys must be relative, on a mesh with faces."""
    if not isinstance(subject, ShapeKeys):
        return True
    return bool(subject.blocks[0].use_relative and getattr(subject.obj.data, "polygons", None))


def shape_weights(take: Take, obj: bpy.types.Object, names: list[str]) -> Steps[Motion]:
    """A motion with a channel for each of these relative shape keys, clamped to its slider."""
    block = obj.data.shape_keys
    shape_keys, subject = [block.key_blocks[name] for name in names], ShapeKeys(obj, (block,))
    paths = [key.path_from_id("value") for key in shape_keys]
    values = yield from _played(take, obj, block, paths)
    lowest, highest = np.array([[key.slider_min, key.slider_max] for key in shape_keys]).T
    values = values.clip(lowest[:, None], highest[:, None])
    rig, channels = subject.rig({}), [Channel(block, path, None, 0, NUMBER) for path in paths]
    return _motion(take, rig, values, subject.numbers(channels, values, rig.size))


def zoom(take: Take, camera: bpy.types.Object) -> Steps[Array]:
    """(T,): the focal length over the sensor's size, relative to that on the current frame."""
    block = camera.data
    paths = ["lens", "sensor_height" if block.sensor_fit == "VERTICAL" else "sensor_width"]
    lens, sensor = yield from _played(take, camera, block, paths)
    return np.asarray(lens / block.lens * block.path_resolve(paths[1]) / sensor)


def with_relative_limit(take: Take, name: str, values: Array) -> Motion:
    """A motion of (T,) positive values, whose tolerance is a share of the smallest of them.

    `values` may have further rows: the same quantity in other units, in which some viewers
    interpolate. Only the first row is stored, so each gets a third of the tolerance.
    """
    share = 1 if values.ndim == 1 else 1 / 3
    values = np.atleast_2d(values)
    # A motion needs a rig, so it gets one joint on which nothing is measured.
    rig = take.rig.subset(np.zeros(1, int))
    rig = replace(rig, predicted=np.ones(1, bool), skin=Skin(), cameras=())
    return _motion(take, rig, values, [Number(name, share * PERCENT * row.min()) for row in values])


def _played(
    take: Take, obj: bpy.types.Object, block: bpy.types.ID, paths: list[str]
) -> Steps[Array]:
    """(paths, T): the values of the block's properties on the take's samples.

    Plain curves are sampled directly. With drivers or a detail layer, Blender plays each frame.
    """
    clip, times = take.clips.get(block), take.times
    values = np.array([[block.path_resolve(path)] for path in paths]).repeat(len(times), 1)
    if clip and not (block.animation_data.drivers or stack.detail_of(clip)):
        for curve in clip.curves:
            if clip.path_of(curve) in paths and not (curve.mute or curve.is_empty):
                values[paths.index(clip.path_of(curve))] = keys.sample(curve, times)
    else:
        objects = list({obj, take.obj})
        for chunk in chunks(len(times), len(paths) + len(take.rig), at_least=64):
            with staging.alone(take.clips):
                values[:, chunk] = staging.properties(objects, block, paths, times[chunk])
            yield PLAYING
    for row in np.flatnonzero(~np.isfinite(values).all(0)).tolist():
        raise KeyposeError('"{}" has a value that is not finite at frame {}', obj.name, times[row])
    return values


def _motion(take: Take, rig: Rig, values: Array, numbers: list[Number]) -> Motion:
    """A motion of (C, T) values, all on the rig's first joint. `numbers` has their limits."""
    joints = np.zeros(len(values), int)
    motion = motion_of(take, rig, joints, joints + NUMBER, values.astype(np.float32))
    return replace(motion, numbers=dict(enumerate(numbers)))
