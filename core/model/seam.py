"""The seam of a loop: how a motion's last pose repeats its first, apart from travel and turns."""

from dataclasses import dataclass, replace

import numpy as np

from ..math import rotations
from ..math.curves import LEFT, RIGHT, Part
from ..steps import Array
from .motion import Motion
from .rig import LOCATION

CLOSED = 2e-4  # in rig sizes: a channel that ends this near its start counts as closed
MIN_SENSITIVITY = 0.1  # so that small parts such as fingers must close too
FEWEST_SAMPLES = 4


@dataclass(frozen=True)
class Seam:
    """From one lap to the next, each channel is multiplied by its sign and gains its offset."""

    signs: Array
    offsets: Array
    # For a root that goes round a circle: what each channel's sinusoid gains in a lap, or else 0.
    phases: Array | None = None
    centres: Array | None = None  # the values about which those sinusoids swing

    def of(self, channels: Array | slice) -> "Seam":
        seam = Seam(self.signs[channels], self.offsets[channels])
        if self.phases is None or self.centres is None:
            return seam
        return replace(seam, phases=self.phases[channels], centres=self.centres[channels])

    @property
    def circling(self) -> dict[int, tuple[float, float]]:
        """The centre and the phase of each channel that is a sinusoid."""
        if self.phases is None or self.centres is None:
            return {}
        channels = np.flatnonzero(self.phases).tolist()
        return {row: (float(self.centres[row]), float(self.phases[row])) for row in channels}


def sinusoid_basis(angles: Array) -> Array:
    """(T, 3): a constant, a cosine and a sine."""
    return np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], 1)


def sinusoid(motion: Motion, channel: int, phase: float) -> Array:
    """A channel's least-squares weights for `sinusoid_basis`, from angle 0 to `phase`."""
    angles = phase * (motion.times - motion.times[0]) / np.ptp(motion.times)
    return np.asarray(np.linalg.lstsq(sinusoid_basis(angles), motion.values[channel], None)[0])


def seam_of(motion: Motion, sensitivities: Array) -> Seam | None:
    """The motion's seam, or None if it is no loop. Only the root's location may end elsewhere."""
    first, last = motion.values[:, 0], motion.values[:, -1]
    signs, offsets = windings(motion)
    closes = (
        np.abs(first * signs + offsets - last) * np.maximum(sensitivities, MIN_SENSITIVITY) < CLOSED
    )
    carries_most = 2 * (motion.rig.subtree @ motion.rig.seen) > motion.rig.seen.sum()
    travels = (motion.components < LOCATION.stop) & carries_most[motion.joints]
    comes_back = closes & (np.ptp(motion.values, axis=1) > 0)
    if (
        motion.is_sample.sum() < FEWEST_SAMPLES
        or not (closes | travels).all()
        or not comes_back.any()
    ):
        return None
    return Seam(signs, np.where(closes, offsets, last - first))


def windings(motion: Motion) -> tuple[Array, Array]:
    """(C,): the signs and the whole turns that lie between the first rotations and the last."""
    signs, offsets = np.ones_like(motion.values[:, 0]), np.zeros_like(motion.values[:, 0])
    for mode, joints, channels in motion.rotations():
        exists = channels >= 0
        start, end = motion.rotation_values(joints, channels, motion.values[:, [0, -1]]).T.swapaxes(
            1, 2
        )
        if mode == rotations.QUATERNION:
            signs[channels[exists]] = np.broadcast_to(np.sign((start * end).sum(0)), exists.shape)[
                exists
            ]
        else:
            # Angles that have passed through gimbal lock end as the Euler flip of their start.
            factors = (rotations.twin(mode, start + 1) - rotations.twin(mode, start)).round()
            factors = np.where(rotations.twin_is_nearer(mode, start, end), factors, 1)
            signs[channels[exists]] = factors[exists]
            offsets[channels[exists]] = (rotations.nearest(mode, start, end) - factors * start)[
                exists
            ]
    return signs, offsets


def sealed(motion: Motion, seam: Seam) -> Motion:
    """The motion with its last pose set exactly from its first, so that repeats do not drift."""
    values, closing = motion.values.copy(), motion.free.copy()
    closing[list(motion.holds)] = False
    values[closing, -1] = (values[:, 0] * seam.signs + seam.offsets)[closing]
    return replace(motion, values=values)


def smooth_at_seam(part: Part, seam: Seam) -> Part:
    """With one slope on both sides of the first key and of the last."""
    coefficients, signs = part.curves.coefficients.copy(), seam.signs[part.channels]
    slopes = (coefficients[0, RIGHT] + coefficients[-1, LEFT] * signs) / 2
    first, last = slopes, slopes * signs
    for channel in seam.of(part.channels).circling:  # it leaves the lap in another direction
        first[channel], last[channel] = coefficients[[0, -1], [RIGHT, LEFT], channel]
    coefficients[0, ::2], coefficients[-1, ::2] = first, last
    return replace(part, curves=replace(part.curves, coefficients=coefficients))


def continued(samples: Motion, seam: Seam | None, margin: int) -> Motion:
    """The samples, padded at both ends: round the loop if it has a seam, or by odd reflection."""
    period = len(samples.times) - 1
    if seam is None:
        times = np.pad(samples.times, margin, "reflect", reflect_type="odd")
        values = np.pad(samples.values, ((0, 0), (margin, margin)), "reflect", reflect_type="odd")
    else:
        laps, rows = np.divmod(np.arange(-margin, period + 1 + margin), period)
        times = samples.times[rows] + laps * np.ptp(samples.times)
        values = samples.values[:, rows] * np.where(laps % 2, seam.signs[:, None], 1)
        gained = np.where(seam.signs[:, None] < 0, laps % 2, laps) * seam.offsets[:, None]
        values = (values + gained).astype(np.float32)
        for channel, (centre, phase) in seam.circling.items():
            angles = phase * (times - samples.times[0]) / np.ptp(samples.times)
            first, last = samples.values[channel, [0, -1]].astype(float) - centre
            arc = centre + (first * np.sin(phase - angles) + last * np.sin(angles)) / np.sin(phase)
            values[channel] = np.where(laps == 0, values[channel], arc)
    return replace(samples, times=times, is_sample=np.ones(len(times), bool), values=values)
