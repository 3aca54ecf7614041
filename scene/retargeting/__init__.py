"""Putting a capture on a character, as a source that the usual pipeline reduces."""
