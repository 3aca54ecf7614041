"""Finds the hips, the spine, the neck and the head, between and beyond the limbs."""

import numpy as np

from ...math.rotations import norm
from .figure import StickFigure, cosine
from .limbs import LimbPair
from .roles import Chain

SKULL = 1.6  # a link this many times longer than the neck so far leaves the head


def hips_and_spine(figure: StickFigure, arms: LimbPair, legs: LimbPair) -> tuple[int, Chain]:
    thighs = [run[0] for run in legs.runs]
    distances = np.median(norm(figure.heads - figure.heads[thighs].mean(0), -1), -1)
    fork = hips = figure.fork(arms.fork, legs.fork)
    parent = max(int(figure.parents[fork]), 0)
    is_root = fork == 0 or distances[fork] > 0.6 * legs.length
    is_pelvis = figure.parts[parent] == "hips" or distances[parent] < distances[fork] / 2
    if is_root and legs.fork != fork:
        hips = legs.fork
    elif is_pelvis and figure.deforms[parent] and figure.parts[fork] != "hips":
        hips = parent  # a 3ds Max biped's legs hang from the first bone of its spine
    spine = figure.path(min(hips, fork), arms.fork)
    return (hips, spine) if hips or not spine else (spine[0], spine[1:])


def neck_and_head(
    figure: StickFigure, trunk: Chain, arms: LimbPair, legs: LimbPair, marked: bool
) -> tuple[Chain, int | None]:
    """`trunk` is the hips and the spine. With `marked`, a nameless last joint is a marker."""
    shoulders, thighs = ([run[0] for run in pair.runs] for pair in (arms, legs))
    limbs = [*shoulders, *thighs]
    roots = [
        root
        for joint in trunk[-2:]
        for root in figure.children(joint)
        if not figure.subtree[root, limbs].any()
    ]
    is_free = figure.subtree[roots].any(0) & figure.in_body
    for head in map(int, np.flatnonzero(is_free & (figure.parts == "head"))):
        return figure.path(figure.fork(trunk[-1], head), head)[:-1], head

    # The neck carries the spine on, half-way between the shoulders.
    base = figure.heads[thighs].mean(0)
    upwards = figure.heads[shoulders].mean(0) - base

    def promise(root: int) -> float:
        joints = np.flatnonzero(figure.subtree[root] & figure.in_body)
        rises = ((figure.heads[joints] - base) * upwards).sum(-1) / (upwards**2).sum(-1)
        off_centre = abs(figure.along(root, *shoulders)[0] - 0.5)
        return float(min(rises.mean(-1).max(), 1.2) - off_centre + (figure.parts[root] == "neck"))

    if not roots or promise(max(roots, key=promise)) < 0.8:
        return (), None
    chain = [max(roots, key=promise)]
    while children := figure.children(chain[-1]):
        child = max(children, key=lambda joint: figure.subtree[joint].sum() + promise(joint))
        link = figure.heads[child] - figure.heads[chain[-1]]
        is_marker = marked and not figure.children(child)
        neck_length = figure.depth[chain[-1]] - figure.depth[chain[0]]
        is_skull = neck_length > 0 and (
            len(children) > 1
            or figure.distance(child, chain[-1]) > SKULL * neck_length
            or cosine(link, upwards) < 0
        )
        # Eyes, ears and plaits come in pairs.
        has_twin = np.isclose(figure.depth[children], figure.depth[child], rtol=1e-3).sum() > 1
        if figure.parts[child] != "neck" and (is_marker or is_skull or has_twin):
            break
        chain.append(child)
    return tuple(chain[:-1]), chain[-1]
