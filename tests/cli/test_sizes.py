"""What a report says of each clip's place in an exported file."""

from pathlib import Path

from keypose.formats.fbx import FbxDocument
from keypose.formats.glb import GlbDocument


def test_a_clips_size_is_what_it_adds_to_the_file(batch, capture, report, monkeypatch):
    assert batch(capture(), "--format", "glb,fbx") == 0
    monkeypatch.setattr(GlbDocument, "add_animation", lambda *_: 0)
    monkeypatch.setattr(FbxDocument, "add_take", lambda *_: 0)
    assert batch("take.bvh", "--format", "glb,fbx", out="bare") == 0
    [action] = report()["actions"]
    # The first animation also brings what all share, such as the kinds of object in an FBX.
    for kind, shared in (("glb", 48), ("fbx", 400)):
        whole, bare = (Path(f"{folder}/take.{kind}").stat().st_size for folder in ("out", "bare"))
        assert 0 <= whole - bare - action[kind]["size"] <= shared
        assert action[kind]["animation"] == "take"
