"""The error metric against plain geometry, and the accuracy that the fit reaches."""

from dataclasses import replace

import numpy as np
import pytest
from motions import wander
from scipy.spatial.transform import Rotation

from keypose.core import pipeline
from keypose.core.model.kinematics import Kinematics
from keypose.core.model.metric import Metric
from keypose.core.model.motion import Number
from keypose.core.model.rig import NUMBER, Skin
from keypose.core.options import Options
from keypose.core.steps import finish


def with_numbers(motion, values, numbers):
    count, first = len(values), len(motion.values)
    return replace(
        motion,
        joints=np.append(motion.joints, np.zeros(count, int)),
        components=np.append(motion.components, np.full(count, NUMBER)),
        values=np.vstack([motion.values, values]).astype(np.float32),
        free=np.append(motion.free, np.ones(count, bool)),
        numbers=dict(enumerate(numbers, first)),
    )


def reduced(motion, **options):
    options = Options(**options)
    result = finish(pipeline.reduce(finish(pipeline.study(motion, options)), options))
    values = motion.values.copy()
    for part in result.parts:
        values[part.channels] = part.curves.at(motion.times)
    return replace(motion, values=values), result.report


@pytest.mark.parametrize("rigid", [False, True])
def test_measures_equal_plain_geometry(make_motion, rigid):
    rng, source = np.random.default_rng(0), make_motion("XYZ", frames=3)
    skin = Skin(np.array([7, 2, 7]), rng.normal(size=(3, 3)), np.ones(3))
    rig = replace(source.rig, skin=skin, cameras=(4,))
    source = replace(source, rig=rig)
    played = replace(source, values=source.values + rng.normal(0, 0.02, (24, 3)).astype("f"))
    kinematics = Kinematics(rig, source)
    lengths = kinematics.rigid_lengths if rigid else None
    metric = Metric.of(source, np.zeros(0, int), rig.seen, rigid_lengths=lengths)
    both = [kinematics.of(motion) for motion in (played, source)]
    errors = metric.errors(*(metric.state(posed, source.values[:0]) for posed in both))
    found = {measure.name: own[:, 0] for measure, own in zip(metric.measures, errors, strict=True)}

    ours, theirs = (posed.world[..., 0].transpose(0, 2, 1) for posed in both)

    def apart(joint, place):
        return np.linalg.norm((ours[joint] - theirs[joint]) @ np.append(place, 1))

    assert found["ENDS"][-2:] == pytest.approx([apart(7, [0, 0, 0]), apart(7, rig.tails[7])], 1e-3)
    assert found["SIDES"][-1] == pytest.approx(apart(7, [0, 0, 0.02 * rig.size]), 1e-3)
    assert found["SKIN"] == pytest.approx(
        [apart(skin.joints[i], skin.places[i]) for i in (1, 0, 2)], 1e-3
    )
    a, b = (Rotation.from_matrix(each[4, :, :3] * rig.size) for each in (ours, theirs))
    assert found["AIM"] == pytest.approx([(a * b.inv()).magnitude()], 1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_every_vertex_of_many_shapes_keeps_the_tolerance(make_motion, seed):
    rng, motion = np.random.default_rng(seed), make_motion()
    shapes = rng.normal(0, 0.02, (12, 3000, 3)) * (rng.random((12, 3000, 1)) < 0.4)
    numbers = [Number(f"Shape {index}", 0.2, shape) for index, shape in enumerate(shapes)]
    rig = replace(motion.rig, measured=np.zeros(len(motion.rig), bool))
    motion = replace(motion, rig=rig, values=motion.values[:, :1].repeat(120, 1))
    source = with_numbers(motion, wander(rng, 120, 0.4, 4, 12).T, numbers)
    played, report = reduced(source, tolerance=0.1)
    moves = np.einsum("kt,kvi->vti", (played.values - source.values)[-12:], shapes)
    assert report.worst_error == pytest.approx(100 * np.linalg.norm(moves, axis=2).max(), 1e-3)
    assert 0.05 < report.worst_error <= 0.1
    assert len(report.key_frames) < 40


def test_a_plain_number_keeps_its_own_limit(make_motion):
    lens = 50 + wander(np.random.default_rng(0), 120, 10, 3, 1).T
    source = with_numbers(make_motion(), lens, [Number("Lens", 0.25)])
    played, report = reduced(source, tolerance=2)
    [worst] = (each for each in report.measures if each.name == "Lens")
    assert worst.error == pytest.approx(np.abs(played.values[-1] - lens).max(), 1e-3)
    assert 0.1 < worst.error <= worst.limit == 0.5


@pytest.mark.parametrize(
    ("mode", "worst", "mean", "key_poses"),
    [("QUATERNION", 0.081, 0.0168, 35), ("ZXY", 0.173, 0.0423, 41)],
)
def test_the_accuracy_on_generated_motion_does_not_slip(make_motion, mode, worst, mean, key_poses):
    motion = make_motion(mode, frames=400)
    by_count = reduced(motion, target="COUNT", count=40)[1]
    assert by_count.worst_error < 1.15 * worst
    assert by_count.mean_error < 1.15 * mean
    assert len(reduced(motion)[1].key_frames) <= 1.1 * key_poses
