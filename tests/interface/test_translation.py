"""Every text that the interface can show has a Chinese translation."""

import ast
import re
import string
from pathlib import Path

import bpy
import pytest
import rigs

from keypose import operators, ui
from keypose.core.errors import KeyposeError
from keypose.core.exporting import EXPORTING
from keypose.core.messages import FOR_SCRIPTS, NOTES, Message
from keypose.core.options import OPTIONS
from keypose.core.retargeting import RETARGETING
from keypose.core.splitting import SPLITTING
from keypose.operators.messages import label, translate
from keypose.ui.zh_hans import TEXTS

CHECKOUT = Path(__file__).resolve().parents[2]
SENTENCE = re.compile(r'([A-Z"{↑→]|scipy).*[a-zA-Z}",] [a-zA-Z"]|[A-Z][a-z]+$')
NAMES = {"Keypose", "Operator", "Cache", "Dopesheet", "Pose", "Object Transforms"}
NAMES |= {"{} on {}", "{} baked"}  # new actions
NAMES |= {"Lcl Translation", "Lcl Rotation", "Lcl Scaling"}  # properties in an FBX file
NAMES |= {"Base Color", "Emission Color", "Emission Strength", "Specular IOR Level"}  # sockets
NAMES |= {words for change in FOR_SCRIPTS.values() for words in change} - set(TEXTS)
DECLARED = [*OPTIONS.items(), *EXPORTING.items(), *RETARGETING.items(), *SPLITTING.items()]
CHOICES = "|".join(name for _, option in DECLARED for name in option.identifiers)
SCRIPT_NAME = re.compile(
    rf"(?!shift_jis)\b\w+_\w+|--[a-z]|[(（][a-z]+[)）]|\b(denoise|{CHOICES}|LINEAR|CUBIC)\b",  # noqa: RUF001
    re.ASCII,
)


def template(node):
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) and template(node.left):
        return template(node.left) + "{}"
    if isinstance(node, ast.JoinedStr):
        return "".join(p.value if isinstance(p, ast.Constant) else "{}" for p in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def literals(node):
    """The strings below a node, apart from docstrings."""
    if text := template(node):
        yield text
    elif not (isinstance(node, ast.Expr) and template(node.value)):
        for child in ast.iter_child_nodes(node):
            yield from literals(child)


def texts_in_the_code():
    """In `core` and `scene`, single words are names; users read sentences and stages."""
    for layer in ("ui", "operators", "state", "core", "formats", "scene"):
        for path in (CHECKOUT / layer).rglob("*.py"):
            # The last two report to the command line only.
            if path.name not in {"zh_hans.py", "files.py", "bvh.py"} or layer == "operators":
                tree = ast.parse(path.read_text(encoding="utf-8"))
                stages = (node.value for node in ast.walk(tree) if isinstance(node, ast.Yield))
                yield from filter(None, map(template, stages))
                has_labels = layer in {"ui", "operators"} or path.name in {
                    "options.py",
                    "retargeting.py",
                    "splitting.py",
                }
                for text in literals(tree):
                    if SENTENCE.match(text) and (" " in text or has_labels):
                        yield text


def structs():
    for cls in (*operators.CLASSES, *ui.CLASSES):
        if issubclass(cls, bpy.types.Operator):
            yield getattr(bpy.ops.keypose, cls.bl_idname.partition(".")[2]).get_rna_type()
        elif issubclass(cls, bpy.types.PropertyGroup):
            yield cls.bl_rna


@pytest.fixture
def chinese():
    if "zh_HANS" not in bpy.app.translations.locales:
        pytest.skip("this Blender has no other languages")
    view = bpy.context.preferences.view
    before, view.language = view.language, "zh_HANS"
    view.use_translate_reports = view.use_translate_interface = True
    yield
    view.language = before


def test_no_text_is_missing_or_left_over():
    wanted = set(texts_in_the_code()) - NAMES
    assert sorted(wanted - set(TEXTS)) == []
    # An entry may fill in one of a template's fields, where that is English too.
    patterns = [re.escape(text).replace(r"\{\}", ".*") for text in wanted]
    assert [text for text in TEXTS if not re.fullmatch("|".join(patterns), text)] == []


def test_translations_are_chinese_and_keep_their_fields():
    def fields(text):
        return [name for _, name, _, _ in string.Formatter().parse(text) if name is not None]

    for english, text in TEXTS.items():
        assert re.search(r"[\u4e00-\u9fff]", text), english
        assert len(fields(text)) == len(fields(english)), english


def test_everything_has_a_tooltip():
    for struct in structs():
        if struct.identifier.startswith("KEYPOSE_OT"):
            assert struct.description in TEXTS, struct.identifier
        for prop in struct.properties:
            if prop.is_runtime and not prop.is_hidden and prop.identifier != "name":
                items = getattr(prop, "enum_items", ())
                assert all(part.description for part in (prop, *items)), prop.identifier


def raised_templates():
    """Those of all errors and messages, even where they have no translation."""
    for layer in ("operators", "state", "core", "formats", "scene"):
        for path in (CHECKOUT / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if getattr(getattr(node, "func", None), "id", "") in {"KeyposeError", "Message"}:
                    yield from literals(node.args[0]) if node.args else ()


def test_no_text_of_the_interface_holds_a_script_name():
    texts = {*raised_templates(), *NOTES.values(), *TEXTS, *TEXTS.values()}
    # This one gives a command to type.
    texts = {text for text in texts if "tools/demo.py" not in text}
    assert sorted(filter(SCRIPT_NAME.search, texts)) == []


@pytest.mark.parametrize("sentence", FOR_SCRIPTS)
def test_scripts_still_learn_the_name(sentence):
    assert sentence in TEXTS
    message = Message(sentence, *["1"] * sentence.count("{}"))
    assert SCRIPT_NAME.search(message)
    assert not SCRIPT_NAME.search(translate(message))


def test_a_refused_value_has_a_name_for_scripts_and_a_label_for_the_interface():
    for name, option in DECLARED:
        if option.choices or option.least is not None:
            with pytest.raises(KeyposeError, match=f"The {name} must") as refusal:
                option.check(name, -1)
            shown = translate(refusal.value.message)
            assert shown.startswith(f"The {option.label} must")
            assert not SCRIPT_NAME.search(shown)


def test_an_operator_that_a_script_calls_gives_the_name():
    rigs.animate(rigs.armature(rigs.chain()))
    with pytest.raises(RuntimeError, match="The state_dim must"):
        bpy.ops.keypose.extract(state_dim=65)


def test_blender_finds_the_translations(chinese):
    button = bpy.app.translations.pgettext_iface("Extract Keyframes", "Operator")
    assert button == TEXTS["Extract Keyframes"]


def test_blenders_other_meanings_of_a_word_do_not_replace_ours(chinese):
    for word in ("Feet", "Clip", "Capture", "Cycle", "Keys"):
        assert label(word) == TEXTS[word]


def test_a_message_keeps_the_users_own_text(chinese):
    message = translate(Message('"{}" has a value that is not finite at frame {}', "Arm {0}.L", 12))
    assert "Arm {0}.L" in message
    assert "12" in message
    assert "finite" not in message
