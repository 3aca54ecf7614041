"""Splitting a long take into clips.

A cut is a copy of one span of the take. A clip is an ordinary result whose source is a cut.
"""
