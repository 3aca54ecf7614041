"""Exported files of one character, merged into one file with all of their animations.

The model is one file's. An animation that leaves a property alone, which another sets or which the
model has at another value, gets a constant track with the value from its own file. So each plays
as in its own file, whichever played before it.
"""
