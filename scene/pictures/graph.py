"""A subject's curves as a picture."""

import numpy as np

from ...formats import drawing, graph
from .. import results
from ..actions import Clips, keys
from ..subjects.subject import Subject

SAMPLES = 140


def draw(subject: Subject, clips: Clips) -> drawing.Drawing:
    frames = np.unique(np.concatenate([results.key_frames(clip) for clip in clips.values()]))
    times = np.linspace(frames[0], frames[-1], SAMPLES)
    if len(frames) <= graph.MOST_DOTS:
        times = np.union1d(times, frames)
    curves = [channel.curve for channel in subject.channels(clips).values()]
    return graph.draw(times, np.array([keys.sample(curve, times) for curve in curves]), frames)
