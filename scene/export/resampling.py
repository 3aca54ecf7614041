"""A take's poses at another frame rate.

They are interpolated between the samples, since a source's own curves may spin there.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from ...core.errors import KeyposeError
from ...core.math.curves import segments_at
from ...core.model.motion import SAME_FRAME
from ...core.steps import Array, Steps
from ..playback.transforms import object_space_matrices
from .parts import holding_bone
from .refit import frame_rate
from .takes import Take

SHORTEST_STEP = 10 * SAME_FRAME
SHORTEST_END = 0.1  # of a step


def at_rate(take: Take, rate: float) -> Steps[Take]:
    """The take with a sample on each frame of that rate. Its times are still the scene's frames."""
    samples = take.times
    if len(samples) == 1:
        return replace(take, frame_rate=rate)
    times = _grid(samples[0], samples[-1], frame_rate() / rate)
    matrices = yield from interpolated(take.matrices, _parents(take), samples, times)
    # A blend would smear a step.
    if (held := _before_jumps(samples, times, take.holds)).any():
        matrices[:, held] = yield from object_space_matrices(take.owners, take.clips, times[held])
    pins = tuple(_nearest(times, np.array(take.options.pins)).tolist())
    return replace(
        take,
        options=replace(take.options, pins=pins),
        times=times,
        between=np.zeros(0),
        key_frames=_nearest(times, take.key_frames),
        matrices=matrices,
        frame_rate=rate,
    )


def _parents(take: Take) -> Array:
    """The rig's parents, with each prop under the bone that holds it."""
    parents = take.rig.parents.copy()
    if take.subject.is_skeleton:
        for joint in range(len(take.obj.pose.bones) + 1, len(parents)):
            if bone := holding_bone(take.owners[joint], take.obj):
                parents[joint] = take.rig.names.index(bone, 1)
    return parents


def _grid(first: float, last: float, step: float) -> Array:
    """Frames `step` apart, and the last one wherever it falls, so that the length is kept."""
    if step < SHORTEST_STEP:
        most = round(1 / SHORTEST_STEP)
        raise KeyposeError("The frame rate can be at most {} times the scene's", most)
    return np.unique([first, *np.arange(first, last - SHORTEST_END * step, step), last])


def _nearest(times: Array, frames: Array) -> Array:
    """The times that are nearest to the frames, each once."""
    return np.unique(times[np.searchsorted((times[1:] + times[:-1]) / 2, frames)])


def _before_jumps(samples: Array, times: Array, holds: Array) -> Array:
    """Which of the times lie between a hold's end and the sample before it."""
    ends = np.searchsorted(samples, holds[:, 1] - SAME_FRAME)
    return np.isin(segments_at(samples, times) + 1, ends)


def interpolated(matrices: Array, parents: Array, samples: Array, times: Array) -> Steps[Array]:
    """(J, T, 4, 4) matrices at other times. Those with a parent share one space, and follow it.

    Each is split by polar decomposition, and blended in its parent's frame, so bones keep their
    lengths. A joint whose parent is the first, or that has none, is blended as it is.
    """
    rows = segments_at(samples, times)
    shares = (times - samples[rows]) / np.diff(samples)[rows]

    def lerp(values: Array) -> Array:
        return values[rows] + shares[:, None, None] * (values[rows + 1] - values[rows])

    before = np.tile(np.eye(4), (len(matrices), len(samples), 1, 1))  # without scale and shear
    after = np.tile(np.eye(4), (len(matrices), len(times), 1, 1))
    stretched = np.empty(after.shape, matrices.dtype)
    for joint, parent in enumerate(parents):
        before[joint] = _rigid(matrices[joint])
        local = np.linalg.solve(before[parent], before[joint]) if parent > 0 else before[joint]
        blend = lerp(local)
        blend[:, :3, :3] = Slerp(samples, Rotation.from_matrix(local[:, :3, :3]))(times).as_matrix()
        after[joint] = after[parent] @ blend if parent > 0 else blend
        stretched[joint] = after[joint] @ lerp(np.linalg.solve(before[joint], matrices[joint]))
        yield "Converting the poses"
    return stretched


def _rigid(matrices: Array) -> Array:
    """The rotation and translation in (T, 4, 4) matrices. A mirror counts as a negative scale."""
    rigid = matrices.astype(float)
    left, _, right = np.linalg.svd(rigid[:, :3, :3])
    orthogonal = left @ right
    rigid[:, :3, :3] = orthogonal * np.sign(np.linalg.det(orthogonal))[:, None, None]
    return rigid
