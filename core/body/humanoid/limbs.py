"""Finds possible arms and legs: every run of three joints is scored, and then every pair of them.

A score is a sum of evidence, like a log-likelihood. It is near 0 for an ordinary limb without
names. The lengths that it compares do not depend on the pose.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from ...math.rotations import TINY, norm
from ...steps import Array
from .figure import StickFigure, cosine
from .roles import ARM, LEG, SEGMENTS

SHORTEST = 0.025  # in rig sizes: the least length of half a limb
USUAL_LENGTH = {ARM: 0.3, LEG: 0.45}
MOST_STEPS = 5  # from one joint of a limb to the next, with the twist bones between them
OFF_LINE = 0.04  # of a segment's length: how far a twist bone usually is from it
UNLIKE = 0.08  # how much the lengths of two mirrored limbs may differ at little cost
POOREST = -6.0  # the least score of a limb
NAMED, CHOSEN = 1.5, 100.0  # the evidence of a fitting name, and of the user's choice
SHORTLIST = 60

Run = tuple[int, int, int]  # upper, lower and end
# The user's choices, by kind of limb, side and place in the run.
Chosen = Mapping[tuple[str, int, int], int]


@dataclass(frozen=True)
class LimbPair:
    runs: tuple[Run, Run]
    fork: int
    length: float
    score: float


class Candidates:
    """The N runs that could be a limb."""

    def __init__(self, figure: StickFigure, chosen: Chosen) -> None:
        self.figure, self.chosen = figure, chosen
        runs = np.array([*_attached(figure), *_detached(figure), *_whole(chosen)], int)
        runs = np.unique(runs.reshape(-1, 3), axis=0)
        lengths = figure.distance(runs[:, :2], runs[:, 1:])
        is_likely = lengths.min(1) > np.maximum(SHORTEST, lengths.max(1) / 3)
        kept = is_likely | (np.isin(runs, list(chosen.values())).any(1) & (lengths.min(1) > 0))
        self.runs, self.lengths = runs[kept], lengths[kept]
        shape = self._shape_scores()
        self.scores = {kind: shape + self._kind_scores(kind) for kind in (ARM, LEG)}

    def run(self, index: int) -> Run:
        upper, lower, end = map(int, self.runs[index])
        return upper, lower, end

    def pairs(self, kind: str) -> list[LimbPair]:
        """The best mirrored pairs. Only the user's choices put the left one first."""
        is_free = all(key[0] != kind for key in self.chosen)
        scores = [self.scores[kind] + CHOSEN * self._matches(kind, side) for side in (0, 1)]
        best = [np.argsort(-score, kind="stable")[: 3 * SHORTLIST] for score in scores]
        best = [rows[score[rows] > POOREST] for rows, score in zip(best, scores, strict=True)]
        first, second = (rows.ravel() for rows in np.meshgrid(*best))
        is_pair = are_apart(self.figure, self.runs[first], self.runs[second])
        is_pair &= (first < second) | (not is_free)
        first, second = first[is_pair], second[is_pair]
        forks, costs = self._pairing_costs(kind, np.array([first, second]), is_free)
        totals = scores[0][first] + scores[1][second] - costs
        lengths = (self.lengths[first] + self.lengths[second]).sum(1) / 2
        return [
            LimbPair(
                (self.run(first[i]), self.run(second[i])), int(forks[i]), lengths[i], totals[i]
            )
            for i in np.argsort(-totals, kind="stable")[:SHORTLIST]
            if totals[i] > 2 * POOREST
        ]

    def best_beside(self, kind: str, pair: LimbPair) -> Run | None:
        """The best single limb that is no part of the pair, nor of the spine between them."""
        across, _ = self.figure.along(self.runs[:, 0], pair.runs[0][0], pair.runs[1][0])
        is_free = (self.scores[kind] > POOREST / 2) & (np.abs(across - 0.5) > 0.15)
        for run in pair.runs:
            is_free &= are_apart(self.figure, self.runs, np.array([run]))
        rows = np.flatnonzero(is_free)
        return self.run(rows[self.scores[kind][rows].argmax()]) if len(rows) else None

    def _matches(self, kind: str, side: int) -> Array:
        wanted = [self.chosen.get((kind, side, place), -1) for place in range(3)]
        return np.asarray((self.runs == wanted).sum(1))

    def _pairing_costs(self, kind: str, rows: Array, is_free: bool) -> tuple[Array, Array]:
        """For (2, P) rows: the joint where each pair forks, and the evidence against it."""
        figure, runs, halves = self.figure, self.runs[rows], self.lengths[rows]
        uppers, ends, length = runs[..., 0], runs[..., 2], halves.mean(0).sum(1)
        is_above = figure.subtree.T[uppers]
        is_shared = is_above.all(0)
        forks = is_shared.shape[1] - 1 - is_shared[:, ::-1].argmax(1)
        leads = figure.depth[uppers] - figure.depth[forks]

        differences = np.c_[halves[0] - halves[1], leads[0] - leads[1]]
        asymmetry = (norm(differences, 1) / (length / 2) / UNLIKE) ** 2 / 2
        # Limbs that are known to be a pair need not be alike.
        is_named = (figure.parts[runs] == SEGMENTS[kind]).sum((0, 2)) >= 4
        is_named &= figure.sides[uppers].prod(0) < 0
        costs = np.where(is_named | (not is_free), np.log1p(asymmetry), asymmetry)

        # A limb starts near the trunk, and little is left beyond it. One hand may hold a prop.
        costs += 16 * (leads.mean(0) / length - 1.1).clip(0, 0.5) * (forks > 0)
        costs += 12 * (figure.reach[ends].min(0) / length - 0.55).clip(0, 0.7)
        # As a rule, one bone leads to an arm and none to a leg.
        girdles = figure.level[uppers] - figure.level[(is_above & ~is_shared).argmax(-1)]
        costs += (np.abs(girdles - (kind == ARM)) * np.where(girdles > 1, 2, 1)).mean(0)
        costs += 2 * (girdles[0] != girdles[1])
        # Collar bones may start at one place, but limbs start side by side.
        return forks, costs + 4 * (figure.distance(uppers[0], uppers[1]) < length / 20)

    def _shape_scores(self) -> Array:
        """A limb has halves of like length, with nothing but twist bones along them."""
        figure, (_, lower, end) = self.figure, self.runs.T
        # Student's t, since captures often put the wrist far up the forearm.
        scores = -2.5 * np.log1p(
            (np.log(self.lengths[:, 1] / self.lengths[:, 0] / 0.95) / 0.7) ** 2
        )
        for start, stop in (self.runs.T[:2], self.runs.T[1:]):
            rows, joints = np.nonzero(figure.subtree[start] & figure.subtree.T[stop])
            is_inner = (joints != start[rows]) & (joints != stop[rows])
            rows, joints = rows[is_inner], joints[is_inner]
            share, off_line = figure.along(joints, start[rows], stop[rows])
            costs = 0.6 + (off_line / OFF_LINE) ** 2 / 2 + 2 * (figure.branches[joints] > 1)
            costs += share > 0.8  # more likely a wrist, before a bone of the palm
            np.subtract.at(scores, rows, np.where(figure.parts[joints] == "twist", 0, costs))
        # A foot that hangs from a root lies where the shin points.
        thigh, shin = np.diff(figure.heads[self.runs], axis=1).swapaxes(0, 1)
        aim = np.maximum(
            cosine(shin, thigh), cosine(shin, figure.tails[lower] - figure.heads[lower])
        )
        scores -= ~figure.subtree[lower, end] * (1.5 + 10 * (1 - aim))
        parts = figure.parts[self.runs]
        scores -= 4 * (parts == "accessory").sum(1) + np.isin(parts, ("helper", "twist")).sum(1)
        scores -= 2 * (parts == "marker").sum(1)
        return np.asarray(scores - 1.5 * (~figure.deforms[self.runs]).sum(1))

    def _kind_scores(self, kind: str) -> Array:
        """An arm ends in fingers, and a leg in a foot that juts out."""
        figure, (_, lower, end) = self.figure, self.runs.T
        scores = 2.5 * np.log(self.lengths.sum(1) / USUAL_LENGTH[kind]).clip(max=0.3)
        parts = figure.parts[self.runs]
        is_other = ~np.isin(parts, ("", "helper", "twist", "marker", "accessory"))
        scores += NAMED * np.where(parts == SEGMENTS[kind], 1, -1 * is_other).sum(1)
        if kind == ARM:
            is_chain = figure.in_body & (figure.reach > 0)
            chains = np.bincount(figure.parents[is_chain].clip(0), minlength=len(is_chain))
            return np.asarray(scores + 1.5 * (chains[end] > 1))
        toes = np.array([toe_tip(figure, foot) for foot in end]).reshape(figure.heads[end].shape)
        aligned = cosine(toes - figure.heads[end], figure.heads[end] - figure.heads[lower])
        return np.asarray(scores + np.where(figure.reach[end] > 0, 1.5, 0.5) * (aligned < 0.85))


def toe_tip(figure: StickFigure, foot: int) -> Array:
    """(T, 3): the furthest joint of a foot, or else its tail."""
    if figure.reach[foot] < TINY:
        return np.asarray(figure.tails[foot])
    return np.asarray(
        figure.heads[(figure.depth * (figure.subtree[foot] & figure.in_body)).argmax()]
    )


def are_apart(figure: StickFigure, first: Array, second: Array) -> Array:
    """For (..., 3) runs: neither holds a joint of the other."""
    inside = figure.subtree[first[..., :1], second] | figure.subtree[second[..., :1], first]
    return np.asarray(~inside.any(-1) & (first[..., 2] != second[..., 2]))


def _ancestors(figure: StickFigure, joint: int) -> Iterator[int]:
    for _ in range(MOST_STEPS):
        joint = figure.parents[joint]
        if joint <= 0:
            return
        yield joint


def _attached(figure: StickFigure) -> Iterator[Run]:
    for end in map(int, np.flatnonzero(figure.is_bone)):
        for lower in _ancestors(figure, end):
            yield from ((upper, lower, end) for upper in _ancestors(figure, lower))


def _detached(figure: StickFigure) -> Iterator[Run]:
    """Runs whose end hangs from a root, as the feet of many rigs made for IK do."""
    bones = np.flatnonzero(figure.is_bone & figure.deforms)
    is_above = figure.subtree[bones][:, bones] & (bones[:, None] != bones)
    carriers = (is_above * bones[:, None]).max(0, initial=0)  # the nearest deforming ancestors
    for lower in bones[figure.reach[bones] < SHORTEST]:
        upper = figure.parents[lower]
        if upper <= 0 or figure.distance(upper, lower) < SHORTEST:
            continue
        is_loose = figure.subtree[carriers, figure.parents[upper]] & ~figure.subtree[bones, lower]
        ends = bones[is_loose & (figure.reach[bones] < 2 * figure.distance(upper, lower))]
        thigh = figure.heads[lower] - figure.heads[upper]
        for end in ends[cosine(figure.heads[ends] - figure.heads[lower], thigh) > 0]:
            yield upper, lower, end


def _whole(chosen: Chosen) -> Iterator[Run]:
    for kind, side in product((ARM, LEG), (0, 1)):
        if all((kind, side, place) in chosen for place in range(3)):
            yield chosen[kind, side, 0], chosen[kind, side, 1], chosen[kind, side, 2]
