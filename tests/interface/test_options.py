"""One declaration gives an option its property, its setting, its flag and its limits."""

import bpy
import pytest

from keypose.cli import arguments
from keypose.core.errors import KeyposeError
from keypose.core.options import OPTIONS, Options
from keypose.operators.properties import as_options, values_of


def test_the_operator_and_the_flags_start_at_the_defaults():
    properties = bpy.context.window_manager.operator_properties_last("keypose.extract")
    for name in OPTIONS:
        properties.property_unset(name)
    assert as_options(values_of(properties)) == Options()
    assert arguments.parse(["a.bvh", "--out", "b"], "keypose")[1].options == Options()


def test_help_lists_every_option(capsys):
    with pytest.raises(SystemExit):
        arguments.parse(["--help"], "keypose")
    words = capsys.readouterr().out.replace(",", " ").split()
    assert {f"--{name.replace('_', '-')}" for name in OPTIONS} <= set(words)


def test_choices_keep_the_numbers_that_files_store():
    properties = bpy.context.scene.keypose.bl_rna.properties
    stored = {
        "method": ("PLAYBACK", "SUMMARY"),
        "target": ("TOLERANCE", "COUNT"),
        "output": ("REDUCE", "MARK"),
        "handles": ("AUTO", "SMOOTH"),
    }
    for name, choices in stored.items():
        assert [properties[name].enum_items[choice].value for choice in choices] == [0, 1]


def test_the_panel_clamps_what_a_script_is_refused():
    settings = bpy.context.scene.keypose
    settings.state_dim, settings.tolerance = 65, 0
    assert (settings.state_dim, settings.tolerance) == (64, pytest.approx(0.001))
    with pytest.raises(KeyposeError, match="The state_dim must be at most 64") as refusal:
        Options(state_dim=65)
    assert refusal.value.message.arguments == ("state_dim", "64")
