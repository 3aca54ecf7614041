"""The same goal, met with linear keys for a file."""
