"""A motion goes in, and an altered motion comes out."""
