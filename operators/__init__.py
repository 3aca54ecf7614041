"""Operators. They import numpy and scipy on first use, so that Blender starts quickly."""

import bpy

from . import extract

CLASSES = (extract.KEYPOSE_OT_extract,)

register, unregister = bpy.utils.register_classes_factory(CLASSES)
