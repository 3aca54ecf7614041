"""Finds a skeleton's roles from its shape, with its names as hints."""

from dataclasses import replace

import numpy as np

from ...errors import KeyposeError
from ...messages import Message
from ...model.rig import Rig
from ...steps import Array
from . import digits, sides, trunk
from .bodies import best_body
from .figure import StickFigure, cosine
from .limbs import Candidates, Chosen, LimbPair, Run
from .roles import ARM, LEG, Chain, Humanoid, Limb

IN_LINE = 0.05  # of a segment's length: a nameless twist bone lies no further from it
MISSING = {
    ARM: ('Found no left arm in "{}"', 'Found no right arm in "{}"', 'Found no arms in "{}"'),
    LEG: ('Found no left leg in "{}"', 'Found no right leg in "{}"', 'Found no legs in "{}"'),
}


def humanoid(rig: Rig, world: Array | None = None, chosen: Chosen | None = None) -> Humanoid:
    """`world` holds (J, 4, 3, T) poses, for a capture whose rest pose may say nothing."""
    figure, chosen = StickFigure(rig, world), chosen or {}
    candidates = Candidates(figure, chosen)
    pairs = {kind: candidates.pairs(kind) for kind in (ARM, LEG)}
    body = best_body(figure, pairs[ARM], pairs[LEG])
    if body is None:
        raise _refusal(rig, _missing(candidates, pairs))
    arms, legs = body
    arm_runs, leg_runs = sides.left_first(figure, arms.runs, legs.runs)
    chosen_kinds = {kind for kind, _, _ in chosen}
    arm_runs = arms.runs if ARM in chosen_kinds else arm_runs
    leg_runs = legs.runs if LEG in chosen_kinds else leg_runs

    hips, spine = trunk.hips_and_spine(figure, arms, legs)
    if not hips:
        raise _refusal(rig, 'Found no hips in "{}"')
    torso = (hips, *spine, arms.fork, legs.fork)
    upwards = figure.heads[arm_runs[0][0]] - figure.heads[leg_runs[0][0]]
    forwards = np.cross(sides.across(figure, arm_runs), upwards)
    (left_arm, left_marked), (right_arm, right_marked) = (
        _arm(figure, torso, run, forwards) for run in arm_runs
    )
    marked = left_marked and right_marked
    left_leg, right_leg = (
        replace(_limb(figure, torso, run), digits=(digits.toes(figure, run[2], marked),))
        for run in leg_runs
    )
    if marked is None:
        foot = left_leg.end
        marked = digits.toes(figure, foot, False) != left_leg.digits[0]
    neck, head = trunk.neck_and_head(figure, (hips, *spine), arms, legs, marked)
    if spine and figure.parts[spine[-1]] == "neck":  # a 3ds Max biped's arms hang from its neck
        spine, neck = spine[:-1], (spine[-1], *neck)
    return Humanoid(hips, spine, neck, head, (left_arm, right_arm), (left_leg, right_leg))


def _limb(figure: StickFigure, torso: Chain, run: Run) -> Limb:
    upper, lower, end = run
    # The girdle is the longest bone between the torso and the limb.
    path = figure.path(max(figure.fork(joint, upper) for joint in torso), upper)
    lengths = dict(zip(path, np.diff(figure.depth[list(path)]), strict=False))
    girdle = max(lengths, key=lengths.__getitem__, default=None)
    return Limb(girdle, *run, _twists(figure, upper, lower), _twists(figure, lower, end))


def _arm(figure: StickFigure, torso: Chain, run: Run, forwards: Array) -> tuple[Limb, bool | None]:
    """The arm with its fingers, and whether those end in markers."""
    upper, lower, hand = run
    siblings = [joint for joint in figure.children(lower) if figure.children(joint)]
    forearm = float(figure.distance(lower, hand))
    is_near = figure.distance(np.array(siblings, int), hand) < forearm / 3
    roots = [joint for joint, near in zip(siblings, is_near, strict=True) if near]
    has_hand_bone = hand not in roots or len(roots) < 3
    chains = digits.finger_chains(
        figure, figure.children(hand) if has_hand_bone else roots, forearm
    )
    marked = digits.has_markers(figure, hand, chains)
    fingers = digits.fingers(figure, hand, chains, forwards, bool(marked))
    palms: Chain = ()
    if not has_hand_bone:
        knuckles = [chain[0] for chain in fingers[1:] if chain]
        in_order = [int(palm) for palm in figure.parents[knuckles] if palm in roots] or [hand]
        hand = in_order.pop(len(in_order) // 2)
        palms = tuple(in_order)
        fingers = tuple(tuple(joint for joint in chain if joint != hand) for chain in fingers)
    arm = _limb(figure, torso, (upper, lower, hand))
    twists = tuple(joint for joint in arm.lower_twists if has_hand_bone or joint not in roots)
    return replace(arm, lower_twists=twists, digits=fingers, palms=palms), marked


def _twists(figure: StickFigure, start: int, stop: int) -> Chain:
    """The bones between two joints, and those that branch off along the same line."""
    twists = list(figure.path(start, stop)[:-1])
    is_beside = figure.subtree[start] & ~figure.subtree[stop] & ~figure.subtree[:, stop]
    for joint in map(int, np.flatnonzero(is_beside & figure.in_body)):
        share, off_line = figure.along(joint, start, stop)
        is_in_line = off_line < IN_LINE and -IN_LINE < share < 1 - IN_LINE
        is_carried = figure.parents[joint] in (start, *twists)
        if is_carried and (is_in_line or (figure.parts[joint] == "twist" and off_line < 0.2)):
            twists += [joint] if joint != start else []
    return tuple(
        sorted(twists, key=lambda joint: round(float(figure.along(joint, start, stop)[0]), 3))
    )


def _missing(candidates: Candidates, pairs: dict[str, list[LimbPair]]) -> str:
    """The sentence for the limb that keeps the skeleton from being a whole body."""
    figure = candidates.figure
    best = {kind: pairs[kind][0] for kind in pairs if pairs[kind]}
    if not best:
        return 'Found no arms or legs in "{}"'
    present = max(best, key=lambda kind: best[kind].score)
    pair, kind = best[present], ARM if present == LEG else LEG
    single = candidates.best_beside(kind, pair)
    if single is None:
        return MISSING[kind][2]
    outwards = figure.heads[single[0]] - figure.heads[figure.fork(single[0], pair.runs[0][0])]
    sideways = sides.across(figure, pair.runs)
    legs = pair.runs if present == LEG else (single,)
    leftwards = sum(sides.leg_vote(figure, leg, sideways) for leg in legs)
    side = figure.sides[list(single)].sum() or leftwards * cosine(outwards, sideways)
    return MISSING[kind][int(side > 0)]


def _refusal(rig: Rig, template: str) -> KeyposeError:
    return KeyposeError(
        "{}. If the bones are there, add them to the bone map", Message(template, rig.names[0])
    )
