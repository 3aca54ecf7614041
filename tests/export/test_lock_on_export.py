"""Lock Feet on a source that is exported without an extraction."""

import numpy as np
import rigs
from extracting import extract
from gaits import hips
from playback import Recording
from walks import FRAMES, fk_walk

from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.scene import gltf


def test_the_file_is_locked_as_a_result_would_be(view, tmp_path):
    obj, path = fk_walk(), tmp_path / "out.glb"
    rigs.key(obj.pose.bones["Hips"], "location", FRAMES, 1.2 * hips(FRAMES / 24) @ axes(obj))
    finish(gltf.export(obj, path, Options(lock_feet=True)))
    assert extract(lock_feet=True, output="MARK").from_raw.worst > 2
    assert view(path, Recording(obj, FRAMES, halfway=False)).worst <= 1


def axes(obj):
    return np.array(obj.data.bones["Hips"].matrix_local.to_3x3())
