"""The types that pass between the stages, with the kinematics and the error metric."""
