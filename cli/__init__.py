"""Batch runs over files and folders."""
