"""How long each edit tool takes in the middle of a short and a long take, in processor time."""

import argparse
import time

from harness import heading, show

# isort: split
import bpy
import numpy as np
import takes
import walks

from keypose.core.steps import finish
from keypose.scene import results, subjects
from keypose.scene.actions import playing, stack
from keypose.scene.tools import measuring

BONES = 40
tools = bpy.ops.keypose


def milliseconds(tool, **options):
    start = time.process_time()
    with takes.quietly():
        tool(**options)
    return 1000 * (time.process_time() - start)


def pose_tools(obj, middle):
    poses = results.key_frames(playing.current(obj)).tolist()
    frame = next(each for each in poses if each > middle and each + 1 not in poses)
    yield "Add", milliseconds(tools.add_pose, frame=frame + 1)
    yield "Remove", milliseconds(tools.remove_pose, frame=frame + 1)
    yield "Slide", milliseconds(tools.slide_pose, frame=frame, to=frame + 1)
    yield "Retime", milliseconds(tools.retime_pose, frame=frame + 1, to=frame + 5, falloff=15)
    bpy.context.scene.frame_set(int(frame) + 5)
    obj.pose.bones[3].rotation_euler.x += 0.5
    yield "Spread", milliseconds(tools.spread_edit, falloff=15)
    if stack.detail_of(playing.current(obj)):
        yield "Detail", milliseconds(tools.set_detail, amount=0.5)
        tools.set_detail(amount=1)
    yield "Measure the edits", milliseconds(lambda: finish(measuring.change(subjects.lead(obj))))


def hold_contacts(frames, output):
    """A walk whose hips are lowered for a second, once the fit's own slips are mended."""
    takes.clear()
    obj = walks.fk_walk(frames=np.arange(frames))
    takes.extract(output=output)
    milliseconds(tools.hold_contacts)
    walks.move(obj, "Hips", (0, 0, -0.1), (frames // 2, frames // 2 + 24))
    return milliseconds(tools.hold_contacts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, nargs="+", default=[2_000, 20_000])
    parser.add_argument("--outputs", nargs="+", default=["REDUCE", "LAYERS"])
    arguments = parser.parse_args()
    heading(f"Editing {BONES} bones", "Output", "Frames", "Tool", "ms")
    for output in arguments.outputs:
        for frames in arguments.frames:
            obj = takes.generated(frames, BONES)
            takes.extract(output=output)
            list(pose_tools(obj, frames // 4))  # the first use imports
            for tool, spent in pose_tools(obj, frames // 2):
                show(output.title(), frames, tool, spent)
            show(output.title(), frames, "Hold Contacts", hold_contacts(frames, output))


if __name__ == "__main__":
    main()
