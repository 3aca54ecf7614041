"""New keys on their way into the file: built, checked by playback, and assigned."""
