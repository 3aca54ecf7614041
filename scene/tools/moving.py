"""Move Limb on an armature: the pose that a drag shows, and the keys that make it last."""

from dataclasses import replace

import bpy
import numpy as np

from ...core.body.chains import Chain
from ...core.body.ik import end_of, with_controls
from ...core.edit.hold import HELD, Correction
from ...core.edit.move_limb import Influence, displaced, influence, limb_with, limbs_of, move_limb
from ...core.edit.moved_contacts import contact_at
from ...core.errors import KeyposeError
from ...core.filters.feet.limbs import contact_rows
from ...core.filters.spread import difference, with_difference
from ...core.math.peaks import runs
from ...core.math.rotations import norm
from ...core.model.edits import MovedContact
from ...core.model.kinematics import AXES
from ...core.model.motion import SAME_FRAME, Motion
from ...core.model.report import ContactSpan
from ...core.steps import Array
from ..actions import keys, unkeyed
from ..actions.stack import detail_of
from ..store import keeping, timing
from ..subjects import joints
from ..subjects.subject import Subject
from . import correcting, reach
from .holding import PlayedResult, source_span
from .target import EditedResult

FURTHEST = 1000  # rig sizes; single precision cannot aim a limb at more


class LimbMover:
    """The limbs of a result on one frame. `grab` one, `show` offsets, and then `move` it.

    Places and offsets are in the world. `spans` are the user's own contacts, as in the options.
    """

    def __init__(self, subject: Subject, frame: float, spans: str = "") -> None:
        self.result = result = PlayedResult(subject, spans, frame)
        self.motion, self.rig, self._target = result.edited, result.rig, EditedResult(subject)
        times = self.motion.times
        if not times[0] - SAME_FRAME <= frame <= times[-1] + SAME_FRAME:
            raise KeyposeError("Frame {} is outside the action, {} to {}", frame, *times[[0, -1]])
        if any((keys.get(curve, "type") == keys.GENERATED).any() for curve in result.clip.curves):
            raise KeyposeError("A Mark result keeps every key. Switch Mark off, and extract again")
        self._row = int(np.abs(times - frame).argmin())
        self._pose = self.motion.during(np.array([self._row]))
        self._unshown: dict[tuple[str, int], float] = {}
        with unkeyed.kept():
            self._limbs = limbs_of(self.motion, result.play)
            self._world = result.play(self._pose)

    def places(self) -> dict[str, Array]:
        """Where each hand and foot is."""
        return {self.rig.names[limb.end]: self._place(limb) for limb in self._limbs}

    def grab(self, bone: str) -> Array:
        """Choose the limb that the bone belongs to or controls. Returns where its end is."""
        if bone not in self.rig.names[1:]:
            raise KeyposeError('There is no bone "{}"', bone)
        joint, result = self.rig.names.index(bone, 1), self.result
        with unkeyed.kept():
            chain = limb_with(joint, self._limbs, self._pose, result.candidates, result.play)
        if chain is None:
            raise KeyposeError('"{}" does not move a hand or foot on this frame', bone)
        pose, nothing = with_controls(self._pose, [chain]), np.zeros(1)
        unchanged = Correction(chain, chain.controls, nothing, nothing, nothing)
        self._channels = unchanged.channels(replace(pose, free=np.ones(len(pose.free), bool)))
        if not pose.free[self._channels].all():
            raise KeyposeError('The limb of "{}" has locked curves', bone)
        self.chain, self.name = chain, self.rig.names[chain.end]
        rows = contact_rows(result.contacts, chain.end, self.motion.times)
        self._spans = np.array([(span.start, span.stop) for span in rows], int).reshape(-1, 2)
        return self._place(chain)

    @property
    def is_planted(self) -> bool:
        return bool(self._contact().size)

    def falloffs(self, falloff: float | None) -> tuple[float, float]:
        """The frames to ease in over, and out. With None they lead to the nearest main poses."""
        frames = self._contact() if self.is_planted else self._pose.times
        start, end = reach.around(self._target, frames[0], frames[-1], falloff)
        return frames[0] - start, end - frames[-1]

    def _contact(self) -> Array:
        times = self.motion.times
        return np.asarray(times[contact_at(self._spans, self._row, len(times), False)])

    def show(self, offset: Array) -> bool:
        """Pose the limb without keying it. Returns whether it reaches."""
        play, obj = self.result.play_for([self.chain.end]), self.result.subject.obj
        places = self._places(with_controls(self._pose, [self.chain]))
        self._unshown = self._unshown or {(p, i): obj.path_resolve(p)[i] for p, i in places}
        self.hide()
        with unkeyed.kept():
            offsets = self._in_rig_sizes(offset)[:, None]
            solved, missing = displaced(self._pose, self.chain, offsets, np.ones(1), play)
        self._set(dict(zip(places, solved.values[self._channels, 0].tolist(), strict=True)))
        return bool(norm(missing)[0] <= HELD)

    def hide(self) -> None:
        """Take back what `show` posed."""
        self._set(self._unshown)

    def move(self, offset: Array, falloff: float | None) -> tuple[float, list[ContactSpan]]:
        """Key the move. Returns how far the limb falls short at worst, and on which frames."""
        result, times, offset = self.result, self.motion.times, self._in_rig_sizes(offset)
        self.hide()
        if not offset.any():
            return 0, []
        extent = influence(
            self.motion, self._row, self._spans, self.falloffs(falloff), result.loops
        )
        with unkeyed.kept():
            play = result.play_for([self.chain.end])
            moved, correction = move_limb(self.motion, self.chain, offset, extent, play)
            if self.is_planted:
                self._note_contact(moved, extent)
            posed = tuple(self._pose.times.tolist())
            with correcting.as_one_edit(result.subject.obj, result.clip, posed):
                self._write(moved, correction, extent)
        errors = correction.errors * extent.whole
        misses = [ContactSpan(self.name, *times[[a, b - 1]]) for a, b in runs(errors > HELD)]
        return float(errors.max() * self.rig.size), misses

    def _write(self, moved: Motion, correction: Correction, extent: Influence) -> None:
        """Under Layers the poses take the move, and the detail only what their few keys miss."""
        subject, clip, times = self.result.subject, self.result.clip, moved.times
        # Keys on the last rows that stay as they were keep the change from reaching further.
        edges = (runs(correction.changed) - np.array([1, 0])).clip(0, len(times) - 1)
        posed = times[[self._row]]
        cuts = np.union1d(times[edges], times[runs(extent.whole) - np.array([0, 1])])
        if detail_of(clip):
            before, poses = (
                with_controls(motion, [self.chain]) for motion in (self.motion, self.result.poses)
            )
            change = difference(moved, before.values, moved.values)
            poses = replace(poses, values=with_difference(poses, poses.values, change))
            loose = replace(correction, planted=np.zeros(len(times), bool))
            correcting.into_curves(subject, clip, poses, loose, cuts, posed)
            correcting.into_detail(subject, clip, moved, correction)
        else:
            correcting.into_curves(subject, clip, moved, correction, cuts, posed)
        clip.action.update_tag()

    def _note_contact(self, moved: Motion, extent: Influence) -> None:
        """Store the contact's new place, so that Hold Contacts and later fits keep it."""
        result, row = self.result, np.array([self._row])
        source, now = (result.play(motion.during(row)) for motion in (result.original, moved))
        away = end_of(self.chain, self.rig, now)[0] - end_of(self.chain, self.rig, source)[0]
        offset = np.linalg.solve(source[0, AXES, :, 0].T, away[:, 0]).tolist()
        timed, frame = timing.read(result.clip), moved.times[row]
        shown = timed.of(self.name).to_source(frame)
        showing = int(np.abs(timed.of(self.name).showings(shown) - frame).argmin())
        move = MovedContact(self.name, float(shown.round(4)[0]), offset, showing)
        spans = [source_span(self.name, moved.times[a:b], timed) for a, b in runs(extent.whole)]
        keeping.note_moved(result.subject.obj, result.clip, move, spans)

    def _in_rig_sizes(self, offset: Array) -> Array:
        offset = np.asarray(offset, float) / self.rig.size
        if not norm(offset) < FURTHEST:
            raise KeyposeError('That is far out of the reach of "{}"', self.name)
        return offset

    def _place(self, chain: Chain) -> Array:
        return np.asarray(end_of(chain, self.rig, self._world)[0][:, 0] * self.rig.size)

    def _places(self, pose: Motion) -> list[tuple[str, int]]:
        """The data path and the index of each of the limb's channels."""
        owners = self.result.subject.owners()
        return [joints.path_of(owners[pose.joints[c]], pose.components[c]) for c in self._channels]

    def _set(self, values: dict[tuple[str, int], float]) -> None:
        for (path, index), value in values.items():
            self.result.subject.obj.path_resolve(path)[index] = value
        bpy.context.view_layer.update()
