import numpy as np
import pytest
from motions import spelled, wander
from scipy.spatial.transform import Rotation

from keypose.core.model.motion import Motion
from keypose.core.model.rig import Rig

PARENTS = np.array([-1, 0, 1, 1, 2, 3, 3, 5])


def generate(mode="QUATERNION", frames=120, size=2.0):
    rng, count = np.random.default_rng(0), len(PARENTS)
    offsets = np.tile(np.eye(4), (count, 1, 1))
    offsets[1:, :3, :3] = Rotation.from_rotvec(rng.normal(size=(count - 1, 3))).as_matrix()
    offsets[1:, :3, 3] = rng.normal(0, 0.1 * size, (count - 1, 3))
    still = np.zeros((10, count), np.float32)
    still[7:], still[3] = 1, mode == "QUATERNION"
    is_bone = PARENTS >= 0
    rig = Rig(
        names=[f"Joint{joint}" for joint in range(count)],
        parents=PARENTS,
        offsets=offsets,
        tails=np.outer(rng.uniform(0.1, 0.2, count) * size * is_bone, (0, 1, 0)),
        modes=[mode] * count,
        still=still,
        measured=is_bone,
        predicted=np.ones(count, bool),
        connected=np.zeros(count, bool),
        literal=np.zeros(count, bool),
        size=size,
    )
    channels = {(1, axis): row for axis, row in enumerate(wander(rng, frames, 0.2 * size, 15).T)}
    for joint in range(count):
        values = spelled(mode, Rotation.from_rotvec(wander(rng, frames, 0.5)))
        channels |= {(joint, 3 + axis): row for axis, row in enumerate(values.T) if joint}
    joints, components = np.array(list(channels)).T
    values, free = np.array(list(channels.values()), np.float32), np.ones(len(channels), bool)
    times = np.arange(frames, dtype=float)
    return Motion(rig, times, np.ones(frames, bool), joints, components, values, free)


@pytest.fixture
def make_motion():
    """Makes one and the same motion of seven bones, in any rotation mode and at any size."""
    return generate
