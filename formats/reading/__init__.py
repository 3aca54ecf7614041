"""Copies of glTF and FBX files, rewritten so that Blender's importers get their curves right."""
