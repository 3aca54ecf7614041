"""The estimate behind the progress bar."""

import numpy as np
import pytest

from keypose.core.progress import Progress, one_of, share
from keypose.core.steps import finish


def work(steps):
    yield from ["Working"] * steps
    return steps


def nested(counts):
    first = yield from share(0, 0.2, work(counts[0]))
    for number, count in enumerate(counts[1:]):
        yield from share(0.2, 1, one_of(number, len(counts) - 1, work(count)))
    return first


def shown(steps, pace):
    progress, found = Progress(), []
    for number, stage in enumerate(steps, 1):
        assert stage == "Working"
        progress.update(stage, number * pace)
        found.append(progress.done)
    return np.array(found)


@pytest.mark.parametrize("pace", [0.01, 1])
def test_work_that_keeps_its_shares_is_followed_at_any_speed(pace):
    done = shown(nested([20, 40, 40]), pace)
    assert np.abs(done - np.linspace(0.01, 1, 100)).max() < 0.2


def test_the_bar_moves_on_and_stays_short_of_the_end():
    for counts in np.random.default_rng(0).integers(20, 60, (20, 4)):
        done = shown(nested(counts), 0.1)
        assert (np.diff(done) > 0).all()
        assert done[0] >= 0
        assert done[-1] < 1


def test_the_result_comes_through_and_closing_reaches_the_work():
    assert finish(nested([3, 1])) == 3
    inner = work(5)
    outer = share(0, 1, inner)
    next(outer)
    outer.close()
    assert list(inner) == []
