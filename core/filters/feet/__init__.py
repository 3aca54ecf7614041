"""Keeping planted feet and hands still.

Three tools choose targets for the feet and hand them to IK. They differ in what they trust:

- Lock Feet (`lock.py`, `lock_targets.py`) has no good path to go by, since the capture slides. It
  pins each contact to one place on the floor.
- Hold Contacts (`hold_targets.py`) trusts the source. It returns each contact to the source's path,
  with whatever slide that has.
- Loops (`loop_slide.py`) trust the capture's velocities but not its places, which closing the cycle
  has moved. They undo only the added slide.

`limbs.py` finds the contacts' rows and the controls. The first two tools know their offsets during
contacts, and `gaps.py` blends them in between. A loop knows only its offsets' velocities, so it
solves for the whole cycle at once.
"""
