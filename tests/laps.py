"""How a loop plays, lap after lap. It shares no code with the add-on.

Points are (frames, bones, 2, 3) heads and tails, in percent of rig size.
"""

import numpy as np
from playback import go_to, measured_bones, rig_size


def played(obj, frames):
    """The points as Blender plays them, in the order of `measured_bones`."""
    bones, found = [obj.pose.bones[bone.name] for bone in measured_bones(obj)], []
    for frame in frames:
        go_to(frame)
        world = np.array(obj.matrix_world)
        found.append(np.array([(b.head, b.tail) for b in bones]) @ world[:3, :3].T + world[:3, 3])
    return np.array(found) * 100 / rig_size(obj)


def jolts(points, period):
    """The largest change of velocity of any point: on the seams, and inside the cycles."""
    sizes = np.linalg.norm(np.diff(points, 2, axis=0), axis=-1).max((1, 2))
    on_seam = np.arange(1, len(points) - 1) % period == 0
    return sizes[on_seam].max(), sizes[~on_seam].max()


def drift(points, period):
    """How far any point is from where it would be if every lap went as far as the first."""
    stride = (points[period] - points[0]).mean((0, 1))
    laps, rows = np.divmod(np.arange(len(points)), period)
    return np.linalg.norm(points - points[rows] - laps[:, None, None, None] * stride, axis=-1).max()


def slides(obj, points, report):
    """For each contact, across the seams: the box around the foot's stillest point."""
    start, period = report.course.start, round(report.course.end - report.course.start)
    names, found = [bone.name for bone in measured_bones(obj)], []
    for name in {contact.name for contact in report.contacts}:
        foot = obj.pose.bones[name]
        own = [names.index(b.name) for b in (foot, *foot.children_recursive) if b.name in names]
        frames, down = start + np.arange(len(points)) % period, np.zeros(len(points), bool)
        for contact in (each for each in report.contacts if each.name == name):
            down |= (frames >= contact.start) & (frames <= contact.end)
        for first, stop in np.flatnonzero(np.diff(down, prepend=0, append=0)).reshape(-1, 2):
            found.append(np.linalg.norm(np.ptp(points[first:stop, own], axis=0), axis=-1).min())
    return np.array(found)
