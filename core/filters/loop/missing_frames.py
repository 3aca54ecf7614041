"""Completes a clip that stops just short of one cycle, as game clips do that omit the last frame.

The count of missing frames is the least-squares time in which the last pose and speed reach the
first, by the trapezoidal rule. The frames are then extrapolated by that rule.
"""

from dataclasses import replace

import numpy as np

from ...math.rotations import TINY, norm
from ...model.motion import Motion
from ...model.seam import windings
from ...steps import Array

MOST = 3, 0.1  # frames or seconds, whichever is more
MOST_SHARE = 0.15  # of the clip
WINDOW = 3, 0.08  # frames, or a share of the clip if that is more, over which speed is measured
LEAD = 0.03  # of the clip: a gap in speed counts as the gap in pose that it opens in this time
BRISK = 0.3  # of the clip's usual speed. A clip that starts and ends at rest lacks no frames


def most_missing(frames: float, fps: float) -> int:
    """The most frames that may be added to a clip of this length."""
    return int(min(max(MOST[0], MOST[1] * fps), MOST_SHARE * frames))


def missing_frames(poses: Array, fps: float) -> tuple[int, float]:
    """How many frames the (T, n) poses lack, and their gap then, as a share of their spread."""
    window = max(WINDOW[0], round(WINDOW[1] * len(poses)))
    times, lead = np.arange(window), LEAD * len(poses)
    parabolas = np.polyfit(times, poses[:window], 2), np.polyfit(-times, poses[::-1][:window], 2)
    bends, speeds, _ = np.stack(parabolas, 1)
    states = np.hstack([poses[[0, -1]], lead * speeds])
    rates = np.hstack([speeds, lead * 2 * bends])
    usual_speed = np.sqrt(np.square(np.diff(poses, axis=0)).sum(1).mean())
    if norm(rates, 1).max() <= BRISK * usual_speed:
        return 0, np.inf
    gap, rate = states[0] - states[-1], (rates[0] + rates[-1]) / 2
    # Speeds at the very ends are rough, so a count that is too high is capped. The gap decides.
    count = min(round(gap @ rate / (rate @ rate + TINY)), most_missing(len(poses), fps))
    if count < 0:
        return 0, np.inf
    spread = np.sqrt(np.square(poses - poses[0]).sum(1).mean())
    return count, float(norm(gap - count * rate) / (spread + TINY))


def extended(motion: Motion, end: float) -> Motion:
    """The motion carried on to a later frame, on which it has its first speed again."""
    ahead = np.arange(1, round(end - motion.times[-1]) + 1)
    if not len(ahead):
        return motion
    slopes = np.gradient(motion.values.astype(float), motion.times, axis=1, edge_order=2)
    first, last = slopes[:, 0] * windings(motion)[0], slopes[:, -1]
    changes = np.outer(last, ahead) + np.outer(first - last, ahead**2 / (2 * len(ahead)))
    changes[list(motion.holds)] = changes[~motion.free] = 0
    added = (motion.values[:, -1:] + changes).astype(np.float32)
    times = np.append(motion.times, motion.times[-1] + ahead)
    is_sample = np.append(motion.is_sample, np.ones(len(ahead), bool))
    values = np.hstack([motion.values, added])
    return replace(
        motion, times=times, is_sample=is_sample, values=values, key_times=times[is_sample]
    )
