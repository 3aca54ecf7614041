"""Stage 5: how far the result plays from the motion. `figures` has the stage's one call."""
