"""Time maps, and those read from moved keys, on random edits."""

import numpy as np
import pytest

from keypose.core.math.moved_keys import map_through, timing_of

pytestmark = pytest.mark.parametrize("seed", range(30))


def poses(rng):
    return np.cumsum(rng.integers(4, 12, rng.integers(8, 14))).astype(float)


def stretched(rng, stamps):
    return np.array(
        [np.cumsum(np.diff(stamps, prepend=0) * rng.uniform(0.5, 3, len(stamps))), stamps]
    )


def pasted(rng, stamps):
    """The keys, and a copy of four or more after their end. Also the frames between the two."""
    copy = stamps[rng.integers(len(stamps) - 4) :]
    start = stamps[-1] + rng.integers(3, 20)
    keys = np.array([np.append(stamps, copy - copy[0] + start), np.append(stamps, copy)])
    return keys, np.array([[stamps[-1], start]])


def edited(rng):
    """Keys after a paste, a hold and a change of speed."""
    keys, _ = pasted(rng, poses(rng))
    held = rng.integers(1, 4)
    keys = np.hstack([keys[:, : held + 1], keys[:, held:] + [[5], [0]]])
    return keys * [[rng.uniform(0.5, 2)], [1]]


def test_stretched_keys_give_a_warp_with_an_inverse(seed):
    rng = np.random.default_rng(seed)
    time, frames = map_through(stretched(rng, poses(rng))), rng.uniform(-20, 300, 50)
    assert time.is_warp
    assert time.to_result(time.to_source(frames)) == pytest.approx(frames)


def test_reversed_keys_do_not_jump(seed):
    stamps = poses(np.random.default_rng(seed))[::-1]
    time = map_through(np.array([200 - stamps, stamps]))
    assert not len(time.bridges())
    assert time.to_result(stamps) == pytest.approx(200 - stamps)


def test_only_the_way_into_a_paste_jumps_at_any_speed_and_with_a_key_deleted(seed):
    rng = np.random.default_rng(seed)
    (keys, bridge), scale = pasted(rng, poses(rng)), rng.uniform(0.5, 3)
    keys = np.delete(keys, -2, axis=1) * [[scale], [1]]
    assert map_through(keys).bridges() == pytest.approx(bridge * scale)


def test_each_key_is_among_the_showings_of_its_stamp(seed):
    frames, stamps = keys = edited(np.random.default_rng(seed))
    time = map_through(keys)
    assert time.to_source(frames) == pytest.approx(stamps)
    for frame, stamp in keys.T:
        showings = time.showings(np.array([stamp]))
        assert np.abs(showings - frame).min() < 1e-6
        assert time.to_source(showings) == pytest.approx(stamp)
        assert time.to_result(stamp) == pytest.approx(showings[0])


def test_spans_are_the_frames_that_show_a_stretch_of_the_source(seed):
    rng = np.random.default_rng(seed)
    keys = edited(rng)
    time, frames = map_through(keys), rng.uniform(*keys[0, [0, -1]], 300)
    start, end = np.sort(rng.uniform(keys[1].min(), keys[1].max(), 2))
    shown = time.to_source(frames)
    firsts, lasts = np.transpose(time.spans(start, end))[..., None]
    is_covered = ((frames > firsts) & (frames < lasts)).any(0)
    assert (is_covered == ((shown > start) & (shown < end) & ~time.is_bridge(frames))).all()


def test_two_edits_compose(seed):
    rng = np.random.default_rng(seed)
    first, second = map_through(edited(rng)), map_through(edited(rng))
    frames = rng.uniform(-20, 400, 200)
    wanted = first.to_source(second.to_source(frames))
    assert first.then(second).to_source(frames) == pytest.approx(wanted)


def test_the_body_goes_with_most_bones_and_one_that_differs_has_its_own_map(seed):
    rng = np.random.default_rng(seed)
    stamps = poses(rng)
    body, arm = stretched(rng, stamps), stretched(rng, stamps)
    with_breakdown = np.insert(body, 1, body[:, :2].mean(1), axis=1)
    timing = timing_of({"Hips": body, "Leg": with_breakdown, "Arm": arm})
    assert list(timing.bones) == ["Arm"]
    for name, (frames, shown) in (("Leg", with_breakdown), ("Arm", arm)):
        assert timing.of(name).to_source(frames) == pytest.approx(shown)
