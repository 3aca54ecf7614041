"""Pecks, taps and flinches on a swaying figure: real moves that are as short as a spike."""

import numpy as np
from skeletons import moving

from keypose.core.body.posing import with_channels

# The seconds at which a move peaks, and each bone's Euler angles there in degrees.
MOVES = {
    "peck": ([0.5, 1.13, 1.52, 2.31, 2.9], {"Neck": (28, 0, 0), "Head": (14, 0, 0)}),
    "level peck": ([0.5, 1.13, 1.52, 2.31, 2.9], {"Neck": (28, 0, 0), "Head": (-28, 0, 0)}),
    "tap": (0.5 + 0.27 * np.arange(10), {"Foot.L": (-20, 0, 0)}),
    "glance": ([0.5, 1.13, 2.31], {"Head": (0, 0, 25)}),
    "flinch": ([1.51], {"Chest": (-10, 0, 0), "Neck": (-12, 0, 2), "Head": (-15, 3, 0)}),
    "recoil": ([1.51], {"Arm.L": (-15, 0, 0), "Forearm.L": (-28, 0, 0)}),
}
SECONDS = 3.5


def swaying(rate):
    """The biped, with a slow turn on every axis of every bone."""
    motion = moving({"Hips": np.zeros((round(SECONDS * rate), 3))}, rate)
    motion = with_channels(motion, list(range(1, len(motion.rig))), [])
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (motion.is_rotation.sum(), 1))
    motion.values[motion.is_rotation] = 0.1 * np.sin(2 * motion.times / rate + phases)
    return motion


def add_turn(motion, bone, degrees, shares):
    """Adds (T,) shares of three Euler angles to a bone."""
    channels = motion.is_rotation & (motion.joints == motion.rig.names.index(bone))
    motion.values[channels] += np.outer(np.radians(degrees), shares)


def quick_move(name, rate, duration, delay=0.0):
    """Each move takes `duration` seconds there and back."""
    motion, (peaks, turns) = swaying(rate), MOVES[name]
    phases = (motion.times / rate - delay - np.array(peaks)[:, None]) / duration
    shares = (np.cos(np.pi * np.clip(phases, -0.5, 0.5)) ** 2).sum(0)
    for bone, degrees in turns.items():
        add_turn(motion, bone, degrees, shares)
    return motion
