"""A walk with known contacts, without Blender. Lengths are metres, times seconds, forward is -Y."""

import numpy as np

CYCLE, STANCE, STRIDE, LIFT = 1.2, 0.6, 0.9, 0.12
PHASES = {"L": 0.25, "R": 0.75}  # of the cycle, when each foot touches down


def _forward(cycles, rise):
    return np.outer(cycles, (0, -STRIDE, rise))


def hips(seconds, rise=0.0):
    """(T, 3), from the rest pose. On stairs a stride also climbs by `rise`."""
    cycles = seconds / CYCLE
    bob = 0.02 * np.cos(4 * np.pi * cycles) - 0.1
    return _forward(cycles, rise) + np.outer(bob, (0, 0, 1))


def foot(seconds, phase, rise=0.0):
    steps, within = np.divmod(seconds / CYCLE - phase, 1)
    swing = ((within - STANCE) / (1 - STANCE)).clip(0)
    along = steps + phase + STANCE / 2 + (1 - np.cos(np.pi * swing)) / 2
    return _forward(along, rise) + np.outer(LIFT * np.sin(np.pi * swing), (0, 0, 1))


def stances(duration, phase):
    """(n, 2): when a foot touches down and lifts off."""
    starts = (np.arange(-1, duration / CYCLE + 1) + phase) * CYCLE
    spans = np.c_[starts, starts + STANCE * CYCLE].clip(0, duration)
    return spans[spans[:, 1] > spans[:, 0]]
