"""Where the action sits, and what else it holds."""

import bpy
import numpy as np
import pytest
from extracting import action_contents, contents, curve_of, extract, reduces, refuses, reload
from playback import ROUNDING, Recording, assert_promise, curves_of, keyed_frames
from rigs import activate, add_curve, animate, armature, chain, key, new_action, new_slot, rotate
from scipy.spatial.transform import Rotation

FRAMES = np.arange(1, 61)
WAVE = np.sin(FRAMES / 3)
slotted = pytest.mark.skipif(bpy.app.version < (4, 4), reason="Slots came with Blender 4.4")


@pytest.fixture(params=["plain", pytest.param("constrained", marks=pytest.mark.slow)])
def limb(limb, request):
    """A constraint makes Keypose play its trials in Blender, which must leave no trace either."""
    if request.param == "constrained":
        limb.pose.bones["Lower"].constraints.new("LIMIT_ROTATION").use_limit_x = True
    return limb


@slotted
@pytest.mark.parametrize("chosen", [0, 1])
def test_only_the_armatures_own_slot_is_reduced(limb, chosen):
    second = armature(chain(), "Second")
    second.animation_data_create().action = source = limb.animation_data.action
    new_slot(second)
    animate(second, range(10, 100), seed=1)
    before = action_contents(source)
    obj, other = (limb, second) if chosen else (second, limb)
    activate(obj)
    reduces(obj)
    assert other.animation_data.action == source
    assert action_contents(source) == before


def test_an_action_shared_by_two_armatures(limb):
    twin = limb.copy()
    twin.scale = (2, 2, 2)
    bpy.context.scene.collection.objects.link(twin)
    source, untouched = limb.animation_data.action, Recording(twin)
    reduces(limb)
    assert twin.animation_data.action == source
    assert untouched.errors().worst == 0
    first = Recording(limb)
    activate(twin)
    reduces(twin, tolerance=4)
    assert first.errors().worst == 0


def push_down(obj, start=1, **settings):
    data = obj.animation_data
    strip = data.nla_tracks.new().strips.new("Strip", start, data.action)
    data.action = None
    for name, value in settings.items():
        setattr(strip, name, value)
    return strip


def layout(strip):
    return strip.frame_start, strip.frame_end, strip.action_frame_start, strip.action_frame_end


@pytest.mark.parametrize("tweak", [False, True], ids=["closed", "tweaked"])
@pytest.mark.parametrize(
    ("start", "settings"),
    [(101, {}), (-20, {"scale": 2}), (5, {"scale": 0.5}), (1, {"use_reverse": True})],
    ids=["offset", "slowed", "quickened", "reversed"],
)
def test_a_strip_gets_the_result_and_keeps_its_place(limb, start, settings, tweak):
    data, source = limb.animation_data, limb.animation_data.action
    strip = push_down(limb, start, **settings)
    if tweak:
        data.nla_tracks.active, strip.select = data.nla_tracks[0], True
        data.use_tweak_mode = True
    before = layout(strip)
    report = reduces(limb, start + strip.scale * np.arange(60))
    assert strip.action != source
    assert keyed_frames(curves_of(strip)).tolist() == report.keyed_frames
    assert layout(strip) == before
    assert data.use_tweak_mode == tweak
    data.use_tweak_mode = False
    assert data.action is None


def test_a_trimmed_strip_keeps_its_trim(limb):
    strip = push_down(limb, action_frame_start=10, action_frame_end=40)
    before, source = layout(strip), Recording(limb, range(1, 32))
    extract()
    assert layout(strip) == before
    assert 0 < source.errors().worst <= 1


def test_of_several_strips_the_selected_one_is_reduced(limb):
    first = push_down(limb, select=False)
    second = push_down(animate(limb, seed=1), 100, select=False, extrapolation="NOTHING")
    refuses("strip")
    before = first.action, second.action
    second.select = True
    reduces(limb, range(100, 160))
    assert (first.action == before[0], second.action == before[1]) == (True, False)


@pytest.mark.parametrize("blend", ["REPLACE", "COMBINE"])
def test_an_action_layered_over_a_strip(limb, blend):
    key(limb.pose.bones["Root"], "scale", [1], [2, 2, 2])
    strip = push_down(limb)
    below = strip.action
    animate(limb, seed=1, bones=["Upper", "Lower"])
    limb.animation_data.action_blend_type = blend
    reduces(limb)
    assert strip.action == below


def test_empty_tracks_and_strips_are_no_obstacle(limb):
    data, source = limb.animation_data, limb.animation_data.action
    data.nla_tracks.new()
    push_down(limb)
    new_action(limb)
    bpy.data.actions.remove(push_down(limb, 200).action)
    assert data.nla_tracks[1].strips[0].action == source
    reduces(limb, FRAMES)


def test_an_armature_with_only_an_empty_strip_is_refused(limb):
    bpy.data.actions.remove(push_down(limb).action)
    refuses("no action")


def linked(kind, name, folder):
    """Move the file's data into a library, and link one block of it into an empty file."""
    path = str(folder / "library.blend")
    bpy.data.libraries.write(path, {*bpy.data.objects})
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    with bpy.data.libraries.load(path, link=True) as (_, wanted):
        setattr(wanted, kind, [name])
    return getattr(wanted, kind)[0]


def assert_survives_reload(obj, folder):
    source = Recording(obj)
    frames = extract().keyed_frames
    source.obj = reload(folder)
    assert keyed_frames(curves_of(source.obj)).tolist() == frames
    assert_promise(source, frames)
    assert extract().keyed_frames == frames


def test_a_linked_action(limb, tmp_path):
    action = linked("actions", "Take", tmp_path)
    obj = armature(chain())
    obj.animation_data_create().action = action
    if bpy.app.version >= (4, 4):
        obj.animation_data.action_slot = action.slots[0]
    assert_survives_reload(obj, tmp_path)


def test_a_linked_armature_needs_an_override(limb, tmp_path):
    obj = linked("objects", "Rig", tmp_path)
    scene = bpy.context.scene
    scene.collection.objects.link(obj)
    activate(obj)
    refuses("override")
    override = obj.override_hierarchy_create(scene, bpy.context.view_layer)
    activate(override)
    assert_survives_reload(override, tmp_path)


@pytest.mark.parametrize("options", [{}, {"output": "MARK"}, {"method": "SUMMARY"}], ids=str)
def test_other_curves_come_through_as_they_were(limb, options):
    upper, lower = limb.pose.bones["Upper"], limb.pose.bones["Lower"]
    limb["mood"], upper["grip"] = 0, 0.0
    others = [
        *key(limb, '["mood"]', FRAMES, WAVE),
        *key(upper, '["grip"]', [5, 30], [0, 1], "CONSTANT"),
        add_curve(limb, 'pose.bones["Missing"].location', 0, FRAMES, WAVE),
        add_curve(limb, "color", 1, [], []),
    ]
    (muted,), (locked,) = key(upper, "location", FRAMES, WAVE), key(lower, "location", FRAMES, WAVE)
    muted.mute = locked.lock = True
    before = contents([*others, muted, locked])
    extract(**options) if "method" in options else reduces(limb, **options)
    assert before.items() <= contents(curves_of(limb)).items()


def test_groups_markers_and_settings_come_through(limb):
    action = limb.animation_data.action
    holder = action.layers[0].strips[0].channelbags[0] if bpy.app.version >= (4, 4) else action
    for curve in list(curves_of(limb)):
        name = curve.data_path.split('"')[1]
        curve.group = holder.groups.get(name) or holder.groups.new(name)
    holder.groups["Lower"].mute = holder.groups["Tip"].lock = True
    action.pose_markers.new("Contact").frame = 12
    action["take"], action.use_frame_range, action.frame_end = 3, True, 48
    before = contents(curves_of(limb))
    reduces(limb)
    result = limb.animation_data.action
    for place, found in contents(curves_of(limb)).items():
        assert found[-1] == before[place][-1]
        assert (found == before[place]) == (found[-1][-1] in ("Lower", "Tip"))
    assert [(marker.name, marker.frame) for marker in result.pose_markers] == [("Contact", 12)]
    assert (result["take"], result.use_frame_range, result.frame_end) == (3, True, 48)


@pytest.mark.parametrize("mode", ["REPEAT", "REPEAT_OFFSET", "MIRROR"])
def test_cycles_play_on_as_before(mode):
    obj = animate(armature(chain(), mode="XYZ"), swing=0.1)
    key(obj.pose.bones["Tip"], "scale", FRAMES, np.ones((60, 3)))
    for curve in curves_of(obj):
        cycles = curve.modifiers.new("CYCLES")
        is_pose = mode == "REPEAT_OFFSET" and not curve.data_path.endswith("location")
        cycles.mode_before = cycles.mode_after = "REPEAT" if is_pose else mode
    beyond = Recording(obj, range(-58, 120), halfway=False)
    reduces(obj)
    assert beyond.errors().worst <= 1


def test_errors_do_not_grow_in_cycles_with_an_offset():
    obj, laps = animate(armature(chain(), mode="XYZ"), swing=0.1), np.arange(-58, 119)
    for curve in curves_of(obj):
        cycles = curve.modifiers.new("CYCLES")
        cycles.mode_before = cycles.mode_after = "REPEAT_OFFSET"

    def played():
        return np.array([[*map(curve.evaluate, laps)] for curve in curves_of(obj)])

    source = played()
    reduces(obj)
    before, during, after = np.split(played() - source, 3, axis=1)
    assert np.abs([before - during, after - during]).max() < 1e-5


def test_a_short_cycle_inside_a_longer_clip(limb):
    (curve,) = key(limb.pose.bones["Upper"], "location", [1, 6, 11], [0, 0.2, 0], "BEZIER")
    curve.modifiers.new("CYCLES")
    reduces(limb)


@pytest.mark.parametrize("kind", ["NOISE", "STEPPED", "FNGENERATOR", "LIMITS"])
def test_a_modifier_is_not_applied_twice(limb, kind):
    modifier = curve_of(limb.pose.bones["Root"], "location").modifiers.new(kind)
    if kind == "LIMITS":
        modifier.use_max_y = True
    source = Recording(limb, halfway=False)
    assert len(extract().keyed_frames) < 30
    assert source.errors().worst <= 1
    kept = curve_of(limb.pose.bones["Root"], "location").modifiers
    assert [modifier.type for modifier in kept] == [kind]


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ"])
def test_linear_extrapolation_runs_on_as_before(mode):
    obj = animate(armature(chain(), mode=mode))
    rotate(obj.pose.bones["Upper"], FRAMES, Rotation.from_rotvec(FRAMES[:, None] * (0, 0.05, 0.06)))
    for curve in curves_of(obj):
        curve.extrapolation = "LINEAR"
    beyond = Recording(obj, [-20, 80], halfway=False)
    reduces(obj)
    assert beyond.errors().worst < 50 * ROUNDING


@pytest.mark.parametrize("options", [{}, {"output": "MARK"}, {"method": "SUMMARY"}], ids=str)
def test_bone_names_are_only_text(options):
    names = ('say "hi"', 'a["b"].location', "back\\slash\\", "左腕.手首", "it's %s {0}")
    obj = animate(armature(chain(names)))
    paths = contents(curves_of(obj)).keys()
    report = extract(**options) if "method" in options else reduces(obj, **options)
    assert report.worst_bone in names
    assert contents(curves_of(obj)).keys() == paths
    for curve in curves_of(obj):
        keyed = [point.co.x for point in curve.keyframe_points if point.type != "GENERATED"]
        assert keyed == report.keyed_frames
