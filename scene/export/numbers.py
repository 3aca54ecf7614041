"""The shape keys and lenses that play in a take, as motions of plain numbers."""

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
from .refit import sampled
from .takes import Take


def with_numbers(take: Take) -> Iterator[tuple[bpy.types.Object, bpy.types.ID]]:
    """Each object whose shape keys or camera the take animates, with that block."""
    found = {take.obj} if isinstance(take.subject, ShapeKeys) else take.only or parts(take.obj)
    for obj in sorted(found, key=lambda obj: obj.name):
        block = obj.data if obj.type == "CAMERA" else getattr(obj.data, "shape_keys", None)
        if block in take.clips or (block and block.animation_data and block.animation_data.drivers):
            yield obj, block


def can_store(subject: Subject) -> bool:
    """Of shape keys, files only hold relative ones on faces."""
    if not isinstance(subject, ShapeKeys):
        return True
    return bool(subject.blocks[0].use_relative and getattr(subject.obj.data, "polygons", None))


def shape_weights(take: Take, obj: bpy.types.Object, names: list[str]) -> Steps[Motion]:
    """The values of these relative shape keys."""
    block = obj.data.shape_keys
    found, subject = [block.key_blocks[name] for name in names], ShapeKeys(obj, (block,))
    paths = [key.path_from_id("value") for key in found]
    values = yield from played(take, obj, block, paths)
    values = values.clip(
        *np.array([[[k.slider_min], [k.slider_max]] for k in found]).swapaxes(0, 1)
    )
    rig, channels = subject.rig({}), [Channel(block, path, None, 0, NUMBER) for path in paths]
    return _motion(take, rig, values, subject.numbers(channels, values, rig.size))


def zoom(take: Take, camera: bpy.types.Object) -> Steps[Array]:
    """(T,): how many times larger the picture is than now, by the lens and the sensor."""
    block = camera.data
    paths = ["lens", "sensor_height" if block.sensor_fit == "VERTICAL" else "sensor_width"]
    lens, sensor = yield from played(take, camera, block, paths)
    return np.asarray(lens / block.lens * block.path_resolve(paths[1]) / sensor)


def ratio(take: Take, name: str, values: Array) -> Motion:
    """(T,) positive values, which keep within a share of the smallest.

    Further rows are the same in other units, which some players blend. Only the first is stored,
    so each gets a third of the limit.
    """
    values, share = np.atleast_2d(values), 1 if values.ndim == 1 else 1 / 3
    rig = take.rig.subset(np.zeros(1, int))
    rig = replace(rig, predicted=np.ones(1, bool), skin=Skin(), cameras=())
    return _motion(take, rig, values, [Number(name, share * PERCENT * v.min()) for v in values])


def played(
    take: Take, obj: bpy.types.Object, block: bpy.types.ID, paths: list[str]
) -> Steps[Array]:
    """(paths, T): properties of the object's camera or shape keys."""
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
    joints = np.zeros(len(values), int)
    motion = sampled(take, rig, joints, joints + NUMBER, values.astype(np.float32))
    return replace(motion, numbers=dict(enumerate(numbers)))
