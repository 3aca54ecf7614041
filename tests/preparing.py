"""Runs the first stage on a motion from `skeletons`, and reads what it plays."""

from dataclasses import replace

from skeletons import SIZE

from keypose.core.body.posing import with_channels
from keypose.core.filters.carry import with_spare_channels
from keypose.core.model.evaluator import kinematic_playback
from keypose.core.options import Options
from keypose.core.stages.prepare import prepare
from keypose.core.steps import finish


def prepared(motion, **options):
    return finish(prepare(with_spare_channels(motion), Options(**options)))


def turning(motion, name, angles):
    """With (T, 3) Euler angles on a bone."""
    motion = with_channels(motion, [motion.rig.names.index(name)], [])
    motion.values[-3:] = angles.T
    return replace(motion, ids=())


def place_of(motion, joint):
    return kinematic_playback(motion)[joint, 3].T * SIZE
