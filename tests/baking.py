"""Baking hand-keyed curves, and comparing keys with the animator's."""

import numpy as np
from playback import curves_of, samples


def bake(obj):
    """Give every curve of the active action a linear key on each frame."""
    frames = samples(curves_of(obj))
    for curve in curves_of(obj):
        values = [curve.evaluate(frame) for frame in frames]
        for modifier in list(curve.modifiers):
            curve.modifiers.remove(modifier)
        points = curve.keyframe_points
        points.clear()
        points.add(len(frames))
        points.foreach_set("co", np.column_stack([frames, values]).ravel())
        for point in points:
            point.interpolation = "LINEAR"
        curve.update()


def f1_score(frames, true_frames):
    return 2 * len(np.intersect1d(frames, true_frames)) / (len(frames) + len(true_frames))
