"""What a batch works out once for a character."""

from itertools import count

import bpy

from keypose.scene import files, fixed_model


def test_an_answer_is_reused_only_for_the_same_model_in_the_same_state(tmp_path):
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.name = "Model"
    files.save(path := tmp_path / "model.blend")
    numbers = count()

    def answer():
        return fixed_model.once("test", [bpy.data.objects["Model"]], lambda: next(numbers))

    with fixed_model.expected(path):
        assert [answer(), answer()] == [0, 1]  # the input's object of the same name
        files.load(path)
        assert [answer(), answer()] == [2, 2]
    with fixed_model.expected(path):
        files.load(path)
        assert answer() == 2
    assert answer() == 3
    with fixed_model.expected("another"):
        files.load(path)
        assert answer() == 4
        bpy.data.objects["Model"].location.x = 1
        assert answer() == 5
