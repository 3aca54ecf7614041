"""Turns a character's bones so that its anatomical frames are those of a capture.

Chains with other numbers of bones share the bend by arc length, and twist bones share the twist.
"""

import numpy as np

from ...body.humanoid import Humanoid, Limb
from ...math.rotations import TINY, conjugate, multiply, norm, slerp
from ...steps import Array
from .figure import Figure
from .frames import dot, twist_between, twisted
from .segments import Frames

Turns = dict[int, Array]  # (4, T) by joint, from the rest pose

SHARED_TWIST = 0.5  # of a wrist's twist, for a forearm whose skin no twist bone carries


def matched_frames(capture: Figure, captured: Frames, character: Figure) -> Frames:
    """The capture's frames, by the character's joints."""
    source, target = capture.roles, character.roles

    def shared(source_chain: tuple[int, ...], target_chain: tuple[int, ...]) -> Frames:
        frames = [captured[joint] for joint in source_chain]
        places = np.arange(len(frames), dtype=float)
        if len(source_chain) != len(target_chain):
            along = _arc_shares(character, target_chain)
            places = np.interp(along, _arc_shares(capture, source_chain), places)
        return {
            joint: slerp(frames[int(place)], frames[int(np.ceil(place))], place % 1)
            for joint, place in zip(target_chain, places, strict=True)
        }

    frames = shared(_neck(source), _neck(target)) | shared(source.torso, target.torso)
    frames[target.hips] = captured[source.hips]
    for source_limb, limb in zip(source.arms + source.legs, target.arms + target.legs, strict=True):
        frames[limb.upper] = captured[source_limb.upper]
        frames[limb.lower] = captured[source_limb.lower]
        frames[limb.end] = captured[source_limb.end]
        if limb in target.legs and limb.digits:  # toes that the capture lacks can still be bent
            frames |= dict.fromkeys(limb.digits[0][:1], frames[limb.end])
        if limb.girdle is not None and source_limb.girdle in captured:
            frames[limb.girdle] = captured[source_limb.girdle]
        for source_digit, digit in zip(_digits(source_limb), limb.digits, strict=False):
            bones = 1 if limb in target.legs else None
            if source_digit and digit:
                frames |= shared(source_digit[:bones], digit[:bones])
    return frames


def turns_to(frames: Frames, resting: Frames) -> Turns:
    posed, rest = (np.stack([series[joint] for joint in frames], 1) for series in (frames, resting))
    return dict(zip(frames, multiply(posed, conjugate(rest)).swapaxes(0, 1), strict=True))


def with_shared_twist(character: Figure, frames: Frames, resting: Frames) -> Turns:
    """The turns to these frames, with each limb's twist spread along it."""
    roles, turns = character.roles, turns_to(frames, resting)

    def twist(joint: int, segment: int, angle: Array) -> None:
        turns[joint] = multiply(twisted(frames[segment], angle), conjugate(resting[segment]))

    for limb in roles.arms + roles.legs:
        turns |= dict.fromkeys(limb.palms, turns[limb.end])
        is_arm = limb in roles.arms
        root = roles.torso[-1] if is_arm else roles.hips
        root_turn = turns[limb.girdle if limb.girdle in turns else root]
        angle = twist_between(multiply(root_turn, resting[limb.upper]), frames[limb.upper])
        for joint, share in _shares(character, limb.upper, limb.lower, limb.upper_twists, 1):
            twist(joint, limb.upper, (share - 1) * angle)

        untwisted = multiply(turns[limb.end], resting[limb.lower])
        angle = twist_between(frames[limb.lower], untwisted)
        if is_arm and not limb.lower_twists:
            twist(limb.lower, limb.lower, SHARED_TWIST * angle)
        for joint, share in _shares(character, limb.lower, limb.end, limb.lower_twists, 0):
            twist(joint, limb.lower, share * angle)
    return turns


def _shares(
    figure: Figure, start: int, end: int, twists: tuple[int, ...], own_share: float
) -> list[tuple[int, float]]:
    """How much of a segment's twist each of its bones takes: the more, the further along it."""
    if not twists:
        return []
    link = figure.link(start, end)
    places = [dot(figure.link(start, joint), link)[0] / dot(link, link)[0] for joint in twists]
    if not figure.rig.subtree[twists[0], end]:
        # A lone bone beside the segment does the opposite of it, wherever its head is.
        places = [0.5] if len(twists) == 1 and abs(places[0] - own_share) < 0.25 else places
        return list(zip(twists, np.clip(places, 0, 1).tolist(), strict=True))
    # Bones in a row each carry the skin up to the next. The hinge's two bones must not twist.
    shares = np.linspace(0, 1, len(twists) + 2)
    row = [start, *(twists[index] for index in np.argsort(places))]
    return list(zip(row, (shares[1:] if own_share else shares[:-1]).tolist(), strict=True))


def _neck(roles: Humanoid) -> tuple[int, ...]:
    return (roles.torso[-1], *roles.neck_and_head)


def _digits(limb: Limb) -> tuple[tuple[int, ...], ...]:
    """A capture's only finger stands for all four, as in a mitten."""
    fingers = [finger for finger in limb.digits[1:] if finger]
    return (limb.digits[0], *fingers * 4) if len(fingers) == 1 else limb.digits


def _arc_shares(figure: Figure, chain: tuple[int, ...]) -> Array:
    """From 0 for a chain's first bone to 1 for its last, measured between the bones' middles."""
    if len(chain) == 1:
        return np.array([0.5])
    lengths = norm(np.diff(figure.heads[list(chain), :, 0], axis=0), 1)
    lengths = np.append(lengths, lengths.mean()) + TINY
    middles = np.cumsum(lengths) - lengths / 2
    return np.asarray((middles - middles[0]) / np.ptp(middles))
