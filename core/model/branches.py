"""Forward kinematics for the joints that an evaluator leaves out, as they only follow a parent."""

import numpy as np

from ..steps import Array
from .kinematics import Kinematics
from .motion import Motion


class Branches:
    def __init__(self, motion: Motion, posed: Array) -> None:
        """The (J,) mask `posed` marks the evaluator's joints, and includes all their ancestors."""
        rig, first = motion.rig, motion.during(slice(1))
        self._posed, self._branches = posed, []
        anchors = np.arange(len(rig))
        for joint in np.flatnonzero(~posed):
            anchors[joint] = anchors[rig.parents[joint]]
        for anchor in np.unique(anchors[~posed]):
            joints = np.flatnonzero(anchors == anchor)
            channels = np.flatnonzero(np.isin(motion.joints, joints[1:]))
            branch = first.branch(joints, channels, np.zeros((4, 3, 1)))
            self._branches.append((joints, channels, branch, Kinematics(branch.rig)))

    def world(self, posed: Array, values: Array) -> Array:
        """(J, 4, 3, T), from the posed joints' world transforms and all channels' (C, T) values."""
        world = np.empty((len(self._posed), *posed.shape[1:]), np.float32)
        world[self._posed] = posed
        for joints, channels, branch, kinematics in self._branches:
            world[joints] = kinematics(branch.pose(values[channels]), world[joints[0]]).world
        return world
