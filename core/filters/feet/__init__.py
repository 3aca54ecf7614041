"""Keeping planted feet and hands still.

Three tools choose targets for the feet and hand them to IK. Lock Feet (`lock.py` and
`lock_targets.py`) pins each contact to one place. Hold Contacts (`hold_targets.py`) returns it to
the source's path. Loops (`loop_slide.py`) undo only the slide that closing the cycle added.
`limbs.py` has what they share.
"""
