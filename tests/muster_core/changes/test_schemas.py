import itertools
import random
import re

import jsonschema_rs
import pytest

from muster_core.changes.effort import Effort
from muster_core.changes.patterns import covers
from muster_core.changes.tools import compare_tools

STRING, INTEGER, NUMBER, NULL = ({"type": name} for name in ("string", "integer", "number", "null"))


def record(required="", **properties):
    return {"type": "object", "properties": properties, "required": required.split()}


def array(items):
    return {"type": "array", "items": items}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def said(old, new, key="inputSchema"):
    changes = compare_tools({"t": {key: old}}, {"t": {key: new}})
    return [f"{change.level}: {change.text}" for change in changes]


def level(old, new, key="inputSchema"):
    return said(record(q=old), record(q=new), key)[0].partition(":")[0]


CAT, DOG = record("kind", kind={"const": "cat"}, lives=INTEGER), record("kind", kind={"const": "dog"})
NARROWINGS = [
    (NUMBER, INTEGER, "q of t is now limited to integers in place of numbers"),
    ({"type": ["string", "null"]}, STRING, "q of t no longer accepts null"),
    (STRING | {"nullable": True}, STRING, "q of t no longer accepts null"),
    ({}, STRING, "q of t is now limited to strings in place of any value"),
    (STRING, {"enum": ["a", "b"]}, 'q of t is now limited to "a" or "b" in place of strings'),
    ({"enum": ["a", 1, True]}, {"enum": ["a", 1]}, "q of t no longer accepts true"),
    (NUMBER | {"maximum": 9}, NUMBER | {"maximum": 5}, "q of t now has the maximum 5 in place of 9"),
    (NUMBER, NUMBER | {"exclusiveMinimum": 0}, "q of t now has the minimum 0 (exclusive)"),
    (NUMBER, NUMBER | {"multipleOf": 0.1}, "q of t now has the step (multipleOf) 0.1"),
    (STRING, STRING | {"maxLength": 0}, "q of t now has the maximum length 0"),
    (STRING, STRING | {"pattern": "^(a|b)$"}, "q of t now has the pattern ^(a|b)$"),
    (
        STRING | {"pattern": "^\\w+$"},
        STRING | {"pattern": "^\\d+$"},
        "q of t now has the pattern ^\\d+$ in place of ^\\w+$",
    ),
    (STRING, STRING | {"format": "uri"}, "q of t now has the format uri"),
    (array({}), array({}) | {"uniqueItems": True}, "q of t must now have unique items"),
    (array(record(a=STRING)), array(record("a", a=STRING)), "q[].a of t is now required"),
    (
        array({}) | {"prefixItems": [STRING]},
        array({}) | {"prefixItems": [STRING | {"minLength": 1}]},
        "q[0] of t now has the minimum length 1",
    ),
    (
        record(),
        record() | {"additionalProperties": False},
        "q of t no longer allows properties that it does not list",
    ),
    ({"oneOf": [CAT, DOG]}, {"oneOf": [DOG]}, 'q of t no longer accepts an object whose kind is "cat"'),
    (
        {"anyOf": [CAT, DOG]},
        {"anyOf": [DOG, CAT | {"required": ["kind", "lives"]}]},
        "q.lives of t is now required",
    ),
]


@pytest.mark.parametrize(("wide", "narrow", "sentence"), NARROWINGS)
def test_a_narrower_input_and_a_wider_output_break_callers(wide, narrow, sentence):
    assert said(record(q=wide), record(q=narrow)) == [f"breaking: Parameter {sentence}."]
    assert level(narrow, wide) == level(wide, narrow, "outputSchema") == "harmless"
    assert level(narrow, wide, "outputSchema") == "breaking"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (record("a b", a=STRING, b=STRING), record("b a", b=STRING, a=STRING)),
        ({"enum": ["a", "b", 1]}, {"enum": [1.0, "b", "a"]}),
        (STRING | {"enum": ["a", "b"]}, {"oneOf": [{"const": "b"}, {"const": "a"}]}),
        ({"type": ["string", "null"], "maxLength": 3}, {"anyOf": [NULL, STRING | {"maxLength": 3}]}),
        ({"enum": [*range(2000)]}, {"oneOf": [{"const": n, "description": str(n)} for n in range(2000)]}),
        ({"anyOf": [CAT, DOG]}, {"oneOf": [DOG, CAT]}),
        ({"allOf": [record("a", a=STRING), record(b=STRING)]}, record("a", a=STRING, b=STRING)),
        (INTEGER | {"exclusiveMinimum": 0}, INTEGER | {"minimum": 1, "maximum": 2**53 - 1}),
        (NUMBER | {"exclusiveMinimum": 0}, NUMBER | {"minimum": 0, "exclusiveMinimum": True}),
        (INTEGER | {"minimum": 1, "maximum": 3}, {"enum": [1, 2, 3]}),
        (STRING | {"minLength": 0, "title": "Q", "default": None}, STRING),
        (STRING | {"pattern": "^[0-9]{2}$"}, STRING | {"pattern": "^\\d\\d$"}),
        (record(), record() | {"additionalProperties": {}, "propertyNames": STRING}),
        ({"type": "array", "items": [STRING]}, {"type": "array", "prefixItems": [STRING]}),
        ({"type": "boolean"}, {"enum": [False, True]}),
        (record("kind", kind={"const": "dog"}), ref("a~1b")),
    ],
)
@pytest.mark.parametrize("key", ["inputSchema", "outputSchema"])
def test_another_spelling_is_harmless(one, other, key):
    for old, new in itertools.permutations((record(q=one), record(q=other) | {"$defs": {"a/b": DOG}})):
        (sentence,) = said(old, new, key)
        assert sentence.startswith("harmless") and "allows the same values" in sentence


def test_parameters_and_output_fields_come_and_go():
    old, new = record("a", a=STRING, b=STRING), record("tenant", a=STRING, c=STRING, tenant=STRING)
    assert said(old, new) == [
        "breaking: Parameter b of t was removed.",
        "breaking: Parameter tenant of t is new and required.",
        "harmless: Parameter a of t is now optional.",
        "harmless: Parameter c of t is new and optional.",
    ]
    assert said(old, new, "outputSchema") == [
        "breaking: Output field a of t may now be missing.",
        "breaking: Output field b of t was removed.",
        "harmless: Output field c of t is new.",
        "harmless: Output field tenant of t is new.",
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (STRING | {"pattern": "^(a|b)$"}, STRING | {"pattern": "^(a|c)$"}),
        (STRING, STRING | {"not": {"const": "a"}}),
        ({"$ref": "https://a.invalid/1"}, {"$ref": "https://a.invalid/2"}),
        (record(), record() | {"dependentRequired": {"a": ["b"]}}),
        ({"enum": ["a"]}, STRING | {"pattern": "b"}),
        ({"anyOf": [record(a=STRING), record(b=STRING)]}, {"oneOf": [record(a=STRING), record(b=STRING)]}),
    ],
)
def test_what_cannot_be_judged_is_a_warning(old, new):
    assert re.match("warning: .* cannot tell", said(record(q=old), record(q=new))[0])


def test_a_new_default_is_a_warning():
    assert said(record(q={"default": 1}), record(q={"default": 2})) == [
        "warning: Parameter q of t now has the default 2 in place of 1."
    ]


def test_a_change_behind_a_cycle_is_told_once():
    def tree(leaf):
        node = record(value=leaf, children=array(ref("node")), parent={"anyOf": [ref("node"), NULL]})
        return record(root=ref("node")) | {"$defs": {"node": node}}

    assert said(tree(STRING), tree(STRING | {"maxLength": 3})) == [
        "breaking: Parameter root.value of t now has the maximum length 3."
    ]


def hostile(kind, leaf):
    if kind == "deep":
        for _ in range(200):
            leaf = record(a=leaf)
        return leaf
    if kind == "wide":
        return {"anyOf": [record(**{f"p{n}": leaf}) for n in range(3000)]}
    make = {"allOf": lambda each: {"allOf": [each] * 9}, "anyOf": lambda each: {"anyOf": [each] * 9}}[kind]
    return ref(0) | {"$defs": {str(n): make(ref(n + 1)) for n in range(30)} | {"30": record(a=leaf)}}


@pytest.mark.parametrize("kind", ["deep", "wide", "allOf", "anyOf"])
def test_a_hostile_schema_is_given_up_and_hides_no_other_change(kind):
    before = {"a": {"inputSchema": hostile(kind, STRING)}, "b": {"inputSchema": record()}}
    after = {"a": {"inputSchema": hostile(kind, INTEGER)}, "b": {"inputSchema": record("x", x=STRING)}}
    assert [change.text for change in compare_tools(before, after)] == [
        "Parameter x of b is new and required.",
        "The input of a is too complex to compare in full. Muster cannot tell whether callers break.",
    ]


def random_schema(chance, depth=2):
    def inner():
        return random_schema(chance, depth - 1)

    makers = [
        lambda: {
            "type": chance.sample(["string", "integer", "number", "null", "boolean"], chance.randint(1, 4))
        },
        lambda: {"enum": chance.sample([0, 1, 1.5, "", "ab", None, True, [], {}], chance.randint(1, 6))},
        lambda: {
            chance.choice(
                ["minimum", "exclusiveMaximum", "maxLength", "minItems", "multipleOf"]
            ): chance.randint(1, 2)
        },
        lambda: {chance.choice(["anyOf", "allOf"]): [inner(), inner()]},
        lambda: {chance.choice(["items", "additionalProperties"]): inner()},
        lambda: {"properties": {"a": inner()}, "required": ["a"] * chance.randint(0, 1)},
    ]
    return chance.choice(makers if depth else makers[:3])()


def test_a_validator_finds_no_value_that_a_harmless_change_breaks():
    chance, harmless = random.Random(0), 0
    simple = [0, 1, 2, 3, 1.5, "", "ab", "abc", None, True, False, [], {}]
    values = [*simple, *([each] for each in simple), *({"a": each} for each in simple)]
    for _ in range(1500):
        old, new = random_schema(chance), random_schema(chance)
        changes = said(record(q=old), record(q=new))
        # A new optional property narrows an open object in theory, but no caller has been sending it.
        if all(each.startswith("harmless") and "new and optional" not in each for each in changes):
            harmless += 1
            was, now = jsonschema_rs.validator_for(old), jsonschema_rs.validator_for(new)
            assert [each for each in values if was.is_valid(each) and not now.is_valid(each)] == [], (
                old,
                new,
            )
    assert harmless > 50


def test_patterns_are_compared_as_a_regex_engine_would():
    patterns = [
        "",
        "a",
        "^a",
        "b$",
        "^a+$",
        "^[ab]*$",
        "^a?b{1,2}$",
        "^.{2,}$",
        "^[^a]b*$",
        "^\\w\\d?$",
        "^a{2}$",
    ]
    texts = ["".join(each) for size in range(5) for each in itertools.product("ab1-", repeat=size)]
    matched = {pattern: {text for text in texts if re.search(pattern, text)} for pattern in patterns}
    for wide, narrow in itertools.permutations(patterns, 2):
        assert covers(wide, narrow, Effort(10_000)) == (matched[narrow] <= matched[wide]), (wide, narrow)
