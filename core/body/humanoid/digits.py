"""Finds the fingers and toes, and tells them from metacarpals, end markers and props."""

import numpy as np

from ...steps import Array
from .figure import StickFigure, cosine, unit
from .roles import FINGERS, Chain

PHALANGES = 3
THUMB_BASE = 0.8  # of the way to the other knuckles: a thumb starts before this
THUMB_SPREAD = np.cos(np.radians(35))  # or it points this far away from them


def finger_chains(figure: StickFigure, roots: list[int], forearm: float) -> list[Chain]:
    """The chains that start at or below these joints, with metacarpals and nameless markers."""
    chains = [chain for root in roots for chain in _branches(figure, root)]
    chains = [
        chain for chain in chains if np.all(np.diff(figure.depth[list(chain)]) < forearm / 1.5)
    ]
    longest = max(map(len, chains), default=0)
    # A single bone is a prop's socket or a marker, unless the fingers beside it are as plain.
    is_plain = len(chains) > 1 and (longest == 1 or longest == len(chains) == 2)
    chains = [
        chain
        for chain in chains
        if len(chain) > 1 or is_plain or figure.parts[chain[0]] in (*FINGERS, "finger")
    ]
    named = [chain for chain in chains if figure.parts[chain[-1]] in (*FINGERS, "finger")]
    chains = named if 2 * len(named) > len(chains) else chains
    usual = np.median([len(chain) for chain in chains] or [0])
    return sorted(chains, key=lambda chain: abs(len(chain) - usual))[: len(FINGERS)]


def has_markers(figure: StickFigure, hand: int, chains: list[Chain]) -> bool | None:
    """Whether the skeleton's chains end in nameless markers. None if the fingers do not show it."""
    longest = max((len(_from_knuckle(figure, hand, chain)) for chain in chains), default=0)
    if "marker" in figure.parts:
        return False
    return longest > PHALANGES if longest >= PHALANGES else None


def fingers(
    figure: StickFigure, hand: int, chains: list[Chain], forwards: Array, marked: bool
) -> tuple[Chain, ...]:
    """Five chains, from the thumb. `forwards` orders the fingers of a hand without a thumb."""
    by_name = {str(figure.parts[chain[-1]]): chain for chain in chains}
    if len(by_name) < len(chains) or not by_name.keys() <= set(FINGERS):
        by_name = _by_shape(figure, hand, chains, forwards)
    digits = []
    for name in FINGERS:
        chain = by_name.get(name, ())
        if name != "thumb":
            chain = _from_knuckle(figure, hand, chain)
        digits.append((chain[:-1] if marked else chain)[:PHALANGES])
    return tuple(digits)


def toes(figure: StickFigure, foot: int, marked: bool | None) -> Chain:
    """The chain from the ball of the foot, as far as all toes share it."""
    joints = np.flatnonzero(figure.subtree[foot] & figure.in_body)
    if not len(joints):
        return ()
    chain = figure.path(foot, joints[figure.depth[joints].argmax()])
    for count, joint in enumerate(chain, 1):
        if len(figure.children(joint)) > 1:
            return _from_knuckle(figure, foot, chain[:count])
    if marked is None:
        marked = len(chain) > 1 and "marker" not in figure.parts
    if marked and chain and figure.parts[chain[-1]] != "toe":
        chain = chain[:-1]
    return _from_knuckle(figure, foot, chain)


def _branches(figure: StickFigure, root: int) -> list[Chain]:
    """The chains below the last fork. A leaf beside a longer chain is a helper."""
    children = figure.children(root)
    children = [child for child in children if figure.children(child)] or children
    if len(children) == 1:
        chains = _branches(figure, children[0])
        return [(root, *chains[0])] if len(chains) == 1 else chains
    return [chain for child in children for chain in _branches(figure, child)] or [(root,)]


def _from_knuckle(figure: StickFigure, wrist: int, chain: Chain) -> Chain:
    """Without a metacarpal, which is longer than its distance from the wrist."""
    if len(chain) > 1 and figure.distance(wrist, chain[0]) < figure.distance(chain[0], chain[1]):
        return chain[1:]
    return chain


def _by_shape(
    figure: StickFigure, hand: int, chains: list[Chain], forwards: Array
) -> dict[str, Chain]:
    if len(chains) < 2:
        return dict(zip(FINGERS[1:], chains, strict=False))
    knuckles = figure.heads[[_from_knuckle(figure, hand, chain)[0] for chain in chains]]
    knuckles = knuckles - figure.heads[hand]
    # The shortest chain may be the thumb, which would pull the hand's axis aside.
    axis = unit(knuckles.sum(0) - knuckles[figure.depth[[chain[-1] for chain in chains]].argmin()])
    advances = (knuckles * axis).sum(-1).mean(-1)
    thumb = int(advances.argmin())
    if len(chains) == 2 and len(chains[0]) != len(chains[1]):  # a mitten
        thumb = int(len(chains[1]) < len(chains[0]))
    others = [finger for finger in range(len(chains)) if finger != thumb]
    tips = figure.heads[[chain[-1] for chain in chains]] - figure.heads[hand]
    has_thumb = (
        len(chains) == len(FINGERS)
        or len(chains[thumb]) < min(len(chains[finger]) for finger in others)
        or advances[thumb] < THUMB_BASE * advances[others].mean()
        or cosine(tips[thumb], tips[others].mean(0)) < THUMB_SPREAD
    )
    if not has_thumb:
        order = np.argsort(-(knuckles * forwards).sum(-1).mean(-1))
        return {name: chains[finger] for name, finger in zip(FINGERS[1:], order, strict=False)}
    axis = unit(knuckles[others].mean(0))
    thumbwards = knuckles[thumb] + tips[thumb]
    thumbwards -= (thumbwards * axis).sum(-1, keepdims=True) * axis
    others.sort(key=lambda finger: -(knuckles[finger] * thumbwards).sum())
    return {name: chains[finger] for name, finger in zip(FINGERS, [thumb, *others], strict=False)}
