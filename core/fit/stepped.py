"""Steps and cuts, which stay constant keys."""

from dataclasses import replace

import numpy as np

from ..math.curves import VALUE, Curves, Part
from ..model.motion import Motion
from ..steps import Array
from .parts import stepped_channels


def stepped_parts(motion: Motion, channels: Array) -> list[Part]:
    """Channels that only step, on their own keys. Those with the same keys make one part."""
    by_keys: dict[tuple[float, ...], list[int]] = {}
    for channel in channels.tolist():
        key_times = np.unique(motion.holds[channel].clip(motion.times[0], motion.times[-1]))
        by_keys.setdefault(tuple(key_times), []).append(channel)
    parts = []
    for keys, together in by_keys.items():
        coefficients = np.zeros((len(keys), 3, len(together)))
        coefficients[:, VALUE] = motion.values[together][:, motion.rows(np.array(keys))].T
        curves = Curves(np.array(keys), coefficients, np.ones(coefficients[:, VALUE].shape, bool))
        parts.append(Part(np.array(together), curves))
    return parts


def with_steps(motion: Motion, part: Part) -> Part:
    """The part with constant keys within the source's steps, and on channels that only step."""
    only_steps = stepped_channels(motion)
    times, coefficients = part.curves.times, part.curves.coefficients.copy()
    constant = np.zeros(coefficients[:, VALUE].shape, bool)
    for column, channel in enumerate(part.channels.tolist()):
        if (spans := motion.holds.get(channel)) is not None:
            span = np.searchsorted(spans[:, 0], times[:-1], "right") - 1
            keys = np.flatnonzero(only_steps[channel] | (span >= 0) & (times[1:] <= spans[span, 1]))
            constant[keys, column] = True
            coefficients[keys, VALUE, column] = motion.values[channel, motion.rows(times[keys])]
    return replace(part, curves=Curves(times, coefficients, constant)) if constant.any() else part
