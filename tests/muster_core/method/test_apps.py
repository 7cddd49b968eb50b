import random

import pytest

from muster_core.method.apps.results import report_on
from muster_core.method.apps.table import REFUSALS
from muster_core.method.apps.traits import Trait, traits_of, traits_of_list
from muster_core.records.findings.tools import APPS

TEXT = {"type": "string"}
NODE = {"$ref": "#/$defs/node"}


def tool(name="a", description="A tool.", **schema):
    return {"name": name, "description": description, "inputSchema": {"type": "object"} | schema}


def taking(parameter, **schema):
    return tool(properties={"p": parameter}, **schema)


def linked(**node):
    return taking(NODE, **{"$defs": {"node": {"type": "object", "properties": {"next": NODE}} | node}})


def refusing(*tools):
    return {app.name for app in report_on(tools, []).apps if app.result == "refuses"}


CASES = [
    *((tool(**{word: [{"required": ["a"]}]}), "Claude") for word in ("oneOf", "anyOf", "allOf")),
    *((tool(properties={name: TEXT}), "Claude") for name in ("ids[]", "$filter", "a" * 65, "名前", "a\n")),
    (tool("a.b"), "Claude, Cursor"),
    (tool("a" * 59), "Cursor"),
    (tool("a" * 65), "Claude, Cursor"),
    (tool("3d_model"), "Gemini"),
    (tool(description="word " * 8000), "ChatGPT"),
    ({"name": "a", "inputSchema": {}}, "Claude"),
    (taking({"type": "array"}), "VS Code, Gemini"),
    (taking({"anyOf": [{"type": "array", "items": {"type": "array"}}]}), "VS Code, Gemini"),
    (taking({"type": "array", "prefixItems": [TEXT]}), "VS Code, Gemini"),
    (taking(NODE, **{"$defs": {"node": {"type": "array"}}}), "Gemini"),
    (taking({"type": "array", "items": [TEXT, TEXT]}), "Claude, ChatGPT"),
    (taking({"type": "int"}), "Claude, ChatGPT, VS Code"),
    (taking({"type": "number", "minimum": 0, "exclusiveMinimum": True}), "Claude, ChatGPT, VS Code"),
    (taking(TEXT | {"pattern": r"^\p{L}+$"}), "ChatGPT"),
    (taking({"type": ["string", "null"]}), "Cursor, Gemini"),
    (taking({"type": "array", "items": {"type": ["string", "null"]}}), "Gemini"),
    (taking({"type": "number", "enum": [6, 7.5]}), "Gemini"),
    (taking(TEXT | {"enum": ["a", ""]}), "Gemini"),
    (taking(TEXT, required=["q"]), "Gemini"),
    (taking(TEXT | {"properties": {"a": TEXT}}), "Gemini"),
    (taking(NODE | {"title": "Node"}, **{"$defs": {"node": TEXT}}), "Gemini"),
    (linked(required=["next"]), "Gemini"),
]


@pytest.mark.parametrize(("faulty", "apps"), CASES)
def test_the_apps_that_refuse_a_tool_are_named(faulty, apps):
    assert refusing(tool("sound"), faulty) == set(apps.split(", "))


@pytest.mark.parametrize(
    "sound",
    [
        tool("get-" + "a" * 54),
        tool(properties={"a.b-c": TEXT, "oneOf": TEXT, "items": TEXT, "enum": TEXT, "type": True}),
        tool(**{"$schema": "http://json-schema.org/draft-07/schema#"}, additionalProperties=False),
        taking({"anyOf": [TEXT, {"type": "null"}], "default": None}),
        taking({"type": "array", "items": {}}),
        taking(
            {"type": "object", "default": {"type": "array", "enum": [1]}, "examples": [{"type": "array"}]}
        ),
        taking(TEXT | {"pattern": r"^C:\\p{2}"}),
        linked(),
        linked(required=["next"], properties={"next": {"anyOf": [NODE, {"type": "null"}]}}),
        linked(required=["next"], properties={"next": {"type": "array", "items": NODE}}),
        tool() | {"outputSchema": {"type": "object", "properties": {"p": {"type": "array"}}}},
    ],
)
def test_a_sound_tool_has_no_known_problem(sound):
    assert {app.result for app in report_on([sound], []).apps} == {"no_known_problem"}


@pytest.mark.parametrize(
    ("count", "apps"), [(128, set()), (129, {"VS Code"}), (512, {"VS Code"}), (513, {"VS Code", "Gemini"})]
)
def test_too_many_tools(count, apps):
    assert refusing(*(tool(f"t{number}") for number in range(count))) == apps


def test_every_row_has_a_source_and_a_case():
    rows = [row for app in APPS for row in REFUSALS[app]]
    shown = {trait for faulty, _ in CASES for trait in traits_of(faulty, 10_000)}
    assert {row.trait for row in rows} == {*shown, *traits_of_list(1000)} == set(Trait)
    assert all(row.source.startswith("https://") for row in rows)


@pytest.mark.parametrize(
    ("tools", "findings", "first"),
    [
        (None, [], "unknown"),
        (None, ["claude_refuses_tool"], "refuses"),
        ([tool()], ["review_incomplete"], "unknown"),
        ([tool(oneOf=[{}])], ["review_incomplete"], "refuses"),
        ([tool() | {"title": "x" * 2**21}], [], "unknown"),
    ],
)
def test_a_list_that_was_not_wholly_reviewed_clears_no_app(tools, findings, first):
    assert [app.result for app in report_on(tools, findings).apps] == [first, *["unknown"] * 4]


def test_any_json_is_survived():
    dice = random.Random(1)
    words = ["type", "array", "object", "items", "properties", "required", "enum", "pattern", "$ref", "$defs"]
    words += ["oneOf", "anyOf", "minItems", "#", "#/$defs/type", "null"]

    def value(depth):
        kind = dice.randrange(5 if depth else 2)
        if kind < 2:
            return dice.choice(words if kind else [None, True, 0, 1.5, ""])
        inner = [value(depth - 1) for _ in range(dice.randrange(5))]
        return inner if kind == 2 else {dice.choice(words): each for each in inner}

    tools = [{"name": value(1), "inputSchema": value(4), "_meta": value(2)} for _ in range(2000)]
    assert refusing(*tools) >= {"Claude", "ChatGPT", "VS Code", "Gemini"}


def test_a_long_chain_of_references_needs_no_recursion():
    chain = {f"d{n}": {"$ref": f"#/$defs/d{(n + 1) % 5000}"} for n in range(5000)}
    assert Trait.REF_LOOP in traits_of(tool(**{"$defs": chain}), 0)
