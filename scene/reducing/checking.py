"""Checks new results by playing them in Blender and comparing them with their sources.

In go the reductions and the clips `built` from them, which are not assigned yet. Out comes a
`Verdict` for each subject, and a smaller share of the tolerance for those that need a refit.

A subject on its own is played on a few frames, which shows whether the fit predicted it rightly.
One that other results move is played on every sample, since their errors add to its own.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import bpy
import numpy as np

from ...core.fit.recordings import share_of_promise, worst_error
from ...core.messages import Note, listed
from ...core.model.evaluator import CHECKING, FEWEST_FRAMES
from ...core.model.motion import SAME_FRAME, snapped
from ...core.model.promise import PERCENT, PRECISION
from ...core.model.report import Report
from ...core.model.unwrap import resampled
from ...core.stages import measure
from ...core.steps import Array, Steps, chunks
from .. import results
from ..actions import Clips, keys, playing, stack, unkeyed
from ..actions.sampled import sampled_clip
from ..playback import transforms
from ..store import pairing
from ..subjects import character, joints
from ..subjects.subject import Subject, plays
from .reduction import Reduction

SPREAD_FRAMES = 4  # evenly spaced frames to play, besides those of the worst errors
AGREEMENT = 1.005  # the played error may be this many times the predicted one, by rounding
SAFETY_FACTOR = 0.85  # on a new allowance, so that one refit is usually enough


@dataclass(frozen=True)
class Verdict:
    """What Blender's playback showed of one subject."""

    subject: Subject
    causes: list[Reduction]  # the other subjects' reductions that move it
    report: Report | None = None  # measured on the playback, if the subject itself was reduced
    share: float = 0  # its worst error, as a share of the limit
    allowed: float = 1  # the share that it may use
    is_mispredicted: bool = False  # Blender plays it otherwise than our kinematics do


def verdicts(reductions: Sequence[Reduction], built: Clips) -> Steps[list[Verdict]]:
    """A verdict for each subject that was reduced to fitted curves, and for all that they move."""
    fitted = {reduction.subject: reduction for reduction in reductions if reduction.plays_its_fit}
    moved = [follower for subject in fitted for follower in character.moved_by(subject)]
    judged = []
    for subject in dict.fromkeys([*fitted, *moved]):
        drivers = character.drivers_of(subject)
        causes = [fitted[driver] for driver in drivers if driver in fitted]
        reduction, earlier = fitted.get(subject), _earlier_sources(drivers, built)
        if reduction and not reduction.analysis.motion.rig.seen.any():
            continue
        yield CHECKING
        verdict = Verdict(subject, causes)
        if causes:
            verdict = yield from _on_every_sample(subject, reduction, causes, built, {})
        elif reduction and not _plays_as_reported(reduction, built):
            if reduction.analysis.world is None:
                verdict = replace(verdict, is_mispredicted=True)
            else:
                verdict = yield from _on_every_sample(subject, reduction, causes, built, {})
        # Earlier results that move it add errors which no refit can mend. They are only reported.
        if reduction and earlier:
            overall = yield from _on_every_sample(subject, reduction, causes, built, earlier)
            report = overall.report
            if report and report.worst_error > reduction.options.tolerance:
                note = Note("EARLIER_FOLLOWED", listed(block.name for block in earlier))
                report = replace(report, notes=[*report.notes, note])
            verdict = replace(verdict, report=report)
        judged.append(verdict)
    return judged


def _earlier_sources(drivers: Sequence[Subject], built: Clips) -> Clips:
    """The sources of the drivers' results from earlier extractions.

    A result that was edited or cleaned is meant to differ from its source, and is left out.
    """
    sources = {}
    for block, clip in (item for driver in drivers for item in driver.clips().items()):
        if block in built or not results.report_of(clip) or stack.detail_of(clip):
            continue
        source = pairing.as_named(block, results.source_of(clip))
        is_edited = results.is_reshaped(clip) or results.has_kept_edits(clip)
        if not (is_edited or results.is_altered(clip) or source.renames):
            sources[block] = source
    return sources


def worst_share(verdicts: Sequence[Verdict]) -> float:
    """The worst error as a share of what its subject is allowed. Over 1, the check has failed."""
    if any(verdict.is_mispredicted for verdict in verdicts):
        return np.inf
    return max((verdict.share / verdict.allowed for verdict in verdicts), default=0)


def stricter_allowances(
    reductions: Sequence[Reduction], verdicts: Sequence[Verdict]
) -> dict[Subject, float]:
    """A smaller share of the tolerance for each subject that must be fitted again.

    Errors are taken to be proportional to the tolerance. If other subjects move the one that
    failed, they are tightened, and the share of the error that its own fit uses stays.
    """
    allowances = {reduction.subject: reduction.allowance for reduction in reductions}
    stricter: dict[Subject, float] = {}
    for verdict in (verdict for verdict in verdicts if verdict.share > verdict.allowed):
        culprits = [cause.subject for cause in verdict.causes] or [verdict.subject]
        own_share = min(allowances.get(verdict.subject, 0), character.RIG_SHARE) * bool(
            verdict.causes
        )
        factor = SAFETY_FACTOR * (verdict.allowed - own_share) / (verdict.share - own_share)
        for subject in culprits:
            stricter[subject] = min(stricter.get(subject, 1), factor * allowances[subject])
    return stricter


def with_played_reports(
    reductions: Sequence[Reduction], verdicts: Sequence[Verdict]
) -> list[Reduction]:
    """The reductions, each with the worse of its predicted report and its played one.

    The played one alone would not do, since a muted NLA strip shows no error at all.
    """
    played = {verdict.subject: verdict.report for verdict in verdicts}
    updated = []
    for reduction in reductions:
        report = played.get(reduction.subject)
        is_worse = report and report.worst_error > reduction.report.worst_error
        updated.append(replace(reduction, report=report) if report and is_worse else reduction)
    return updated


def _plays_as_reported(reduction: Reduction, built: Clips) -> bool:
    """Whether Blender's error on a few frames stays within the reported worst error."""
    report, samples = reduction.report, reduction.analysis.samples
    rows = np.linspace(0, len(samples.times) - 1, SPREAD_FRAMES + 2)[1:-1].astype(int)
    frames = np.union1d(samples.times[rows], [worst.frame for worst in report.measures])
    times = np.sort(playing.scene_frames(next(iter(reduction.base)), frames))
    worlds = _recorded(reduction.subject, samples.rig.size, [reduction], built, times, {})
    rounding = PRECISION * max(reduction.analysis.survey.extent, 1) / PERCENT
    return worst_error(samples.rig, *worlds) <= AGREEMENT * report.worst_error + 10 * rounding


def _on_every_sample(
    subject: Subject,
    reduction: Reduction | None,
    causes: list[Reduction],
    built: Clips,
    earlier: Clips,
) -> Steps[Verdict]:
    """Play the subject with and without the new results on every sample, and measure the error.

    `earlier` are further sources to play on the side without the results.
    """
    playing_together = [reduction, *causes] if reduction else causes
    samples = [
        snapped(playing.scene_frames(next(iter(member.base)), member.analysis.samples.times))
        for member in playing_together
    ]
    times, lead = np.unique(np.concatenate(samples)), playing_together[0]
    rig = lead.analysis.motion.rig if reduction else subject.rig(subject.clips())
    source, result = np.empty((2, len(rig), 4, 3, len(times)), np.float32)
    for rows in chunks(len(times), len(rig), FEWEST_FRAMES):
        yield CHECKING
        worlds = _recorded(subject, rig.size, playing_together, built, times[rows], earlier)
        source[..., rows], result[..., rows] = worlds
    verdict = Verdict(subject, causes)
    if reduction:
        at_samples = np.searchsorted(times, samples[0])
        worlds = source[..., at_samples], result[..., at_samples]
        fit_details = reduction.report, reduction.analysis, reduction.parts, reduction.options
        verdict = replace(verdict, report=(yield from measure.as_played(*fit_details, *worlds)))
        if reduction.report.worst_error > reduction.options.tolerance:
            return verdict  # the error is in bones that keep an earlier result: no refit helps
    elif subject.blocks:  # leave most of the tolerance for its own result, present or future
        verdict = replace(verdict, allowed=character.LESSER_SHARE)
    if lead.options.by_tolerance:
        fps, tolerance = lead.analysis.motion.fps, lead.options.tolerance
        share = yield from share_of_promise(rig, times, fps, source, result, tolerance)
        verdict = replace(verdict, share=share)
    return verdict


def _recorded(
    subject: Subject,
    size: float,
    reductions: Sequence[Reduction],
    built: Clips,
    times: Array,
    earlier: Clips,
) -> tuple[Array, Array]:
    """The subject's world transforms on scene frames: under the sources, and under the results."""
    new = {block: built[block] for reduction in reductions for block in reduction.base}
    with _sources(reductions, built, times) as sources, unkeyed.all_kept():
        worlds = []
        for clips in (sources | earlier, new):
            with playing.shown(clips):
                worlds.append(transforms.played(subject.owners(), times, size))
    return worlds[0], worlds[1]


@contextmanager
def _sources(reductions: Sequence[Reduction], built: Clips, times: Array) -> Iterator[Clips]:
    """Clips that play what each fit aimed at, with keys on these scene frames only."""
    with ExitStack() as undo:
        clips = {}
        for reduction in reductions:
            for block in reduction.base:
                frames = np.sort(snapped(playing.action_frames(block, times)))
                curves = _target_values(reduction, block, built, frames)
                clips[block] = undo.enter_context(sampled_clip(block.id_type, curves, frames))
        yield clips


def _target_values(
    reduction: Reduction, block: bpy.types.ID, built: Clips, frames: Array
) -> dict[tuple[str, int], Array]:
    """What the fit aimed at on these frames, by path and index: the source, cleaned and edited."""
    subject, samples = reduction.subject, reduction.analysis.samples
    playing_curves = (curve for curve in built[block].curves if plays(curve, block))
    targets = {(c.data_path, c.array_index): keys.sample(c, frames) for c in playing_curves}
    inside = (frames > samples.times[0] - SAME_FRAME) & (frames < samples.times[-1] + SAME_FRAME)
    values = resampled(samples, frames[inside])
    is_altered = bool(reduction.analysis.raw or reduction.analysis.edits)
    on_source = keys.is_on(samples.times, frames[inside]) & (not is_altered)
    channels = subject.channels(reduction.base if reduction.kept else reduction.source)
    owners = subject.owners()
    for row, name in enumerate(samples.ids):
        if channel := channels.get(name):
            owner_block, place = channel.block, (channel.path, channel.curve.array_index)
        else:
            owner = owners[samples.joints[row]]
            owner_block, place = owner.id_data, joints.path_of(owner, samples.components[row])
        if owner_block == block and place in targets:
            if channel and on_source.any():
                values[row, on_source] = keys.sample(channel.curve, frames[inside][on_source])
            targets[place] = targets[place].copy()
            targets[place][inside] = values[row]
    return targets
