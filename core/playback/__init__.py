"""Playback: key poses and curves that play like the source. `search` shows the order."""
