"""What the glTF and FBX exports share. Start at `format.py`.

`takes` samples what Blender plays, `skeleton` converts that to the file's nodes, and `refit` fits
sparse tracks to those nodes.
"""
