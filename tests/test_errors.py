import copy
import pickle

import pytest

from drkit import InputError, Note
from drkit.errors import Message, Parameter, format_count, format_list, format_suggestion

MISSING = Parameter("missing", "median")


def format_option(parameter):
    return f"--{parameter.name}"


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        (Parameter("label"), "label"),
        (Parameter("label", ...), "label="),
        (Parameter("label", False), "label=False"),
        (Parameter("label", 0), "label=0"),
        (Parameter("label", "type"), "label='type'"),
    ],
)
def test_parameter_formats_as_keyword(parameter, expected):
    assert str(parameter) == expected


def test_message_applies_conversions_and_format_specs():
    name, count = "a", 1200
    assert Message(t"{name!r} has {count:,} rows") == "'a' has 1,200 rows"


def test_render_replaces_parameters_but_not_equal_text():
    column = "missing='median'"
    message = Message(t"Column {column} needs {MISSING}.")
    assert message == "Column missing='median' needs missing='median'."
    assert message.render(format_option) == "Column missing='median' needs --missing."


@pytest.mark.parametrize("inner", [t"pass {MISSING}", Message(t"pass {MISSING}")])
def test_nested_message_keeps_parameters(inner):
    message = Message(t"With {Parameter('y')}, {t'{inner}'} or drop {Parameter('y')}.")
    assert message.parameters == ("y", "missing")
    assert message.render(format_option) == "With --y, pass --missing or drop --y."


def test_from_items_keeps_parameters():
    message = Message.from_items(["a", t"{MISSING}", Message(t"{Parameter('y')}")], "; ")
    assert message.render(format_option) == "a; --missing; --y"
    assert Message.from_items([]) == ""


def test_plain_string_has_no_parameters():
    assert InputError(f"Pass {MISSING}.").parameters == ()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copies_keep_parameters(clone):
    text = t"Pass {MISSING} or {Parameter('label', ...)}."
    error, note = clone(InputError(text)), clone(Note("code", Message(text)))
    assert type(error) is InputError
    assert str(error) == "Pass missing='median' or label=."
    assert error.parameters == ("missing", "label")
    assert error.message.parts == note.message.parts == Message(text).parts


def test_formatters_abbreviate_pluralize_and_suggest():
    assert format_list(["a", 2, "c"], limit=2) == "'a', 2 and 1 more"
    assert [format_count(count, "row") for count in (1, 1200)] == ["1 row", "1,200 rows"]
    assert format_suggestion("PCAA", ["pca", "tsne"]) == " Did you mean 'pca'?"
    assert format_suggestion("umap", ["tsne"]) == ""
