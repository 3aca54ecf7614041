"""Stage 5: how far the result plays from the motion, as a report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..math import rotations
from ..math.curves import Part
from ..messages import Note
from ..model.edits import Edits
from ..model.evaluator import Evaluator, play
from ..model.kinematics import Kinematics, observed
from ..model.metric import POINTS, Measure, Metric, Space
from ..model.motion import SAME_FRAME, Motion, as_frames
from ..model.promise import PERCENT
from ..model.report import ContactSpan, Distance, MainPose, Report, Worst
from ..options import Options, names_in
from ..spans import parse_spans
from ..steps import LOOP_STEP, Array, Steps, by_frames, chunks
from ..summary import ranking
from ..summary.main_poses import shown_by
from .analyse import Analysis
from .choose import Choice

STAGE = "Measuring the error"
STRIP_BINS = 2000
RIGHT_ANGLE = np.cos(np.pi / 4)  # as the product of two quaternions
# What the report calls each measure, its unit, and how many of those one of our own units is.
DISTANCE, ANGLE = ("%", 1 / PERCENT), ("°", float(np.degrees(1)))
SHOWN = {
    "ENDS": ("BONES", *DISTANCE),
    "SIDES": ("BONES", *DISTANCE),
    "SKIN": ("MESH", *DISTANCE),
    "SHAPES": ("MESH", *DISTANCE),
    "AIM": ("AIM", *ANGLE),
    "TURNS": ("TURN_IN_WORLD", *ANGLE),
    "BENDS": ("TURN_IN_PARENT", *ANGLE),
    "DETAILS": ("DETAILS", "", 1.0),
    "CHANNELS": ("CHANNELS", "", 1.0),
}


def measure(
    analysis: Analysis,
    choice: Choice,
    parts: Sequence[Part],
    options: Options,
    evaluator: Evaluator | None,
    earlier: Motion | None,
) -> Steps[Report]:
    samples, rig = analysis.samples, analysis.motion.rig
    if options.layered:  # the detail makes up for all that the poses miss
        played, world = samples, analysis.world
    else:
        played = yield from _playing(earlier.samples if earlier else samples, parts)
        world = (yield from play(evaluator, parts, samples)) if evaluator else None
    figures = yield from _error_figures(analysis, options, played, world, bool(earlier))
    poses = (yield from _main_poses(analysis, choice, options)) if options.has_main_poses else []
    yield STAGE
    key_frames, count = _key_frames(analysis, parts), len(_lead(analysis)) + len(samples.times)
    return Report(
        method=options.method,
        key_frames=key_frames,
        samples=count,
        keys_removed=max(1 - len(key_frames) / count, 0),
        aligned_share=_aligned_share(parts, analysis.moving),
        rig_size=rig.size,
        tolerance=options.tolerance if options.by_tolerance else None,
        notes=_notes(analysis, choice, options, played, earlier),
        main_poses=poses,
        part_frames=as_frames(
            np.setdiff1d(np.concatenate([p.curves.times for p in parts]), key_frames)
        ),
        contacts=[
            ContactSpan(
                rig.names[contact.joint], *as_frames(np.array([contact.start, contact.end]))
            )
            for contact in analysis.contacts
        ],
        set_contacts=sorted(parse_spans(options.contacts)),
        locked=options.lock_feet,
        clean_up={name: getattr(options, name) for name in names_in("CLEAN_UP")},
        repairs=sorted(analysis.repairs, key=lambda repair: repair.start),
        course=analysis.course,
        **figures,
    )


def as_played(
    report: Report,
    analysis: Analysis,
    parts: Sequence[Part],
    options: Options,
    source: Array,
    result: Array,
) -> Steps[Report]:
    """The report with the errors between two recordings: (J, 4, 3, samples) world transforms."""
    recorded = replace(analysis, world=source)
    played = yield from _playing(analysis.samples, parts)
    return replace(report, **(yield from _error_figures(recorded, options, played, result, False)))


def _playing(motion: Motion, parts: Sequence[Part]) -> Steps[Motion]:
    """`Motion.playing`, in steps."""
    values = yield from by_frames(
        lambda rows: motion.during(rows).playing(parts).values,
        len(motion.times),
        len(motion.rig) // 4,
        STAGE,
    )
    return replace(motion, values=values)


def _error_figures(
    analysis: Analysis, options: Options, played: Motion, world: Array | None, has_earlier: bool
) -> Steps[dict[str, Any]]:
    """The report's fields on errors. `world` is where an evaluator put the joints, if one did."""
    samples, rig = analysis.samples, analysis.motion.rig
    kinematics = Kinematics(rig) if has_earlier or analysis.raw else analysis.kinematics
    lengths = kinematics.rigid_lengths if world is None else None
    details = analysis.details[analysis.moving] if options.by_tolerance else None
    metric = Metric.of(samples, analysis.moving, rig.seen, details, rigid_lengths=lengths)

    def errors_from(other: Motion, seen: Array | None) -> Steps[Array]:
        return _errors(metric, kinematics, analysis.moving, (played, world), (other, seen))

    shares, items, sums = yield from errors_from(samples, analysis.world)
    tolerance = options.tolerance if options.by_tolerance else None
    peaks = [
        _worst(analysis, measure, shares[row], items[row], tolerance)
        for row, measure in enumerate(metric.measures)
    ]
    ranked = [peaks[row] for row in np.argsort(-shares.max(1, initial=0), kind="stable")]
    worst_of = {peak.measure: peak for peak in reversed(ranked)}

    # The headline figures are distances, wherever the subject has any.
    names = [measure.name for measure in metric.measures]
    distances = [row for row, name in enumerate(names) if name in {*POINTS, "SHAPES", "AIM"}]
    bones = [row for row, name in enumerate(names) if name in {"ENDS", "SIDES"}]
    distances = distances or list(range(len(names)))
    averaged = bones or distances
    worst = max(distances, key=lambda row: shares[row].max(), default=None)
    points = sum(len(metric.measures[row].owners) for row in averaged)
    from_raw = None
    if analysis.raw and distances:
        gaps, owners, totals = yield from errors_from(analysis.raw, analysis.raw_world)
        row = max(distances, key=lambda row: gaps[row].max())
        place = _worst(analysis, metric.measures[row], gaps[row], owners[row], None)
        mean = float(totals[averaged].mean(1).sum() / max(points, 1))
        from_raw = Distance(float(gaps[row].max()), mean, place.name, place.frame)
    frames = [*_lead(analysis), *as_frames(samples.times[:1])]
    count = len(_lead(analysis)) + len(samples.times)
    bins = np.arange(0, len(samples.times), -(-len(samples.times) // STRIP_BINS))
    return {
        "worst_error": 0.0 if worst is None else float(shares[worst].max()),
        "mean_error": float(sums[averaged].sum() / max(points * count, 1)),
        "worst_bone": rig.names[0] if worst is None else peaks[worst].name,
        "worst_frame": frames[0] if worst is None else peaks[worst].frame,
        "error_frames": as_frames(samples.times[bins]),
        "errors": np.maximum.reduceat(shares.max(0, initial=0), bins).round(5).tolist(),
        "measures": [peak for peak in ranked if peak is worst_of[peak.measure]],
        "from_raw": from_raw,
    }


def _errors(
    metric: Metric, kinematics: Kinematics, moving: Array, *sides: tuple[Motion, Array | None]
) -> Steps[Array]:
    """For each measure and sample: the share of its limit at 1 %, the item with that, and the sum.

    Each of the two sides is a motion, with its world transforms if an evaluator played it.
    """
    first = sides[0][0]
    table = np.zeros((3, len(metric.measures), len(first.times)))
    for chunk in chunks(len(first.times), max(metric.width, len(first.rig)), at_least=1):
        states = []
        for whole, seen in sides:
            motion = whole.during(chunk)
            posed = kinematics.of(motion) if seen is None else observed(motion, seen[..., chunk])
            states.append(metric.state(posed, motion.values[moving]))
        for row, errors in enumerate(metric.errors(*states)):
            shares = errors / metric.measures[row].limits[:, None]
            table[:, row, chunk] = shares.max(0), shares.argmax(0), shares.sum(0)
        yield STAGE
    return table


def _worst(
    analysis: Analysis, measure: Measure, shares: Array, items: Array, tolerance: float | None
) -> Worst:
    samples, row = analysis.samples, int(shares.argmax())
    item = int(items[row])
    shown, unit, factor = SHOWN[measure.name]
    limit, owner = factor * float(measure.limits[item]), int(measure.owners[item])
    if measure.space is Space.VALUES:
        number = samples.numbers.get(channel := int(analysis.moving[owner]))
        name = number.name if number else samples.rig.names[samples.joints[channel]]
    else:
        name = samples.rig.names[owner]
    [frame] = as_frames(samples.times[[row]])
    return Worst(
        shown, float(shares[row]) * limit, tolerance and tolerance * limit, unit, name, frame
    )


def _main_poses(analysis: Analysis, choice: Choice, options: Options) -> Steps[list[MainPose]]:
    names, frames = analysis.motion.rig.names, as_frames(choice.exact)
    edits = analysis.edits or Edits()
    pins, keyed = edits.pinned(options.pins), edits.frames.tolist()
    poses = [MainPose(frame, ["T_POSE"], [""]) for frame in _lead(analysis)]
    given = {"START": frames[:1], "END": frames[-1:], "PIN": pins, "EDIT": keyed}
    is_kind = {
        kind: np.isclose(choice.exact[:, None], listed, 0, SAME_FRAME).any(1)
        for kind, listed in given.items()
    }
    required = np.union1d(choice.exact[np.any([*is_kind.values()], 0)], choice.cuts)
    motion, states = analysis.motion, analysis.states
    best_first = yield from ranking.ranked(
        motion, states, analysis.events, choice.exact, required, 0, options.loop
    )
    ranks = {frame: rank for rank, frame in enumerate(best_first.tolist(), 1)}
    for row, events in enumerate(shown_by(analysis.events, choice.exact)):
        frame, kinds = frames[row], [kind for kind in given if is_kind[kind][row]]
        what = [*((kind, "") for kind in kinds), *((e.kind, names[e.joint]) for e in events)]
        what = what or [("CUT" if frame in choice.cuts else "TURN", "")]
        kinds, bones = [kind for kind, _ in what], [name for _, name in what]
        poses.append(MainPose(frame, kinds, bones, ranks.get(frame, 0)))
        if row % LOOP_STEP == 0:
            yield STAGE
    return poses


def _lead(analysis: Analysis) -> list[float]:
    return [] if analysis.t_pose is None else as_frames(analysis.t_pose.times)


def _key_frames(analysis: Analysis, parts: Sequence[Part]) -> list[float]:
    """Where only steps move the subject, they are its key poses."""
    whole = parts[:1] if len(analysis.moving) else parts
    return _lead(analysis) + as_frames(np.unique(np.concatenate([p.curves.times for p in whole])))


def _aligned_share(parts: Sequence[Part], moving: Array) -> float:
    inner = [part.curves.aligned[1:-1, np.isin(part.channels, moving)].ravel() for part in parts]
    aligned = np.concatenate(inner)
    return float(aligned.mean()) if aligned.size else 1.0


def _notes(
    analysis: Analysis, choice: Choice, options: Options, played: Motion, earlier: Motion | None
) -> list[Note]:
    notes = []
    if analysis.t_pose:
        notes.append(Note("T_POSE", float(analysis.t_pose.times[0])))
    if options.by_tolerance and choice.distance < options.tolerance and len(analysis.moving):
        notes.append(Note("SMALL_MOTION", f"{choice.distance:.2g}"))
    if options.method == "SUMMARY" and (bones := _lost_turns(analysis.samples, played)):
        notes.append(Note("LOST_TURNS", ", ".join(bones)))
    if earlier:
        notes.append(Note("EARLIER_RESULT"))
    if options.layered:
        notes.append(Note("LAYERS"))
    if options.denoise or options.lock_feet:
        notes.append(Note("DENOISED"))
    if analysis.course and analysis.course.is_lone:
        notes.append(Note("LONE_CYCLE"))
    if analysis.is_noisy and not options.denoise:
        notes.append(Note("NOISY"))
    if analysis.is_sliding:
        notes.append(Note("SLIDES"))
    return notes


def _lost_turns(source: Motion, played: Motion) -> list[str]:
    """The joints that somewhere face more than a right angle away from the source."""
    lost = np.zeros(len(source.rig), bool)
    for chunk in chunks(len(source.times), len(source.rig)):
        for mode, joints, channels in source.rotations():
            p, q = (
                rotations.to_quaternion(mode, source.rotation_values(joints, channels, values))
                for values in (source.values[:, chunk], played.values[:, chunk])
            )
            lost[joints] |= (np.abs((p * q).sum(0)) < RIGHT_ANGLE).any(-1)
    return [source.rig.names[joint] for joint in np.flatnonzero(lost)]
