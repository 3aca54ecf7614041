"""Fitting by count: a given number of key poses, with the lowest worst error."""
