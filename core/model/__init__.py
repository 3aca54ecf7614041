"""The types that pass between the stages, and the maths of rotations and skeletons."""
