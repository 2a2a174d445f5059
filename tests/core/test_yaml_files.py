import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from chatproject.core.yaml_files.reading import MAX_BYTES, Document, DocumentError, FreeForm, parse_document


class Expect(BaseModel):
    contains: str | list[str] = []


class Turn(BaseModel):
    say: str
    expect: Expect | None = None


class Script(BaseModel):
    name: str = "unnamed"
    repeat: int = 1
    strict: bool = False
    free: FreeForm = None
    turns: list[str | Turn] = []


def parse(content):
    return parse_document(content, Script, "sums.yaml")


def refusal(content):
    with pytest.raises(DocumentError) as caught:
        parse(content)
    return str(caught.value)


CLEAN = "name: Café 你好 😀\nrepeat: 2\nturns:\n  - say: |\n      one\n\n      two\n"
AS_JSON = {"name": "Café 你好 😀", "repeat": 2, "turns": [{"say": "one\n\ntwo\n"}]}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("repeat: 2\n", "repeat :\t2 \t\n\t\n"),
        CLEAN.replace("😀", "😀\xa0"),
        f"---\n{CLEAN}---\n",
        json.dumps(AS_JSON, indent="\t", ensure_ascii=False),
        json.dumps(AS_JSON, separators=(",", ":")),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(content):
    assert parse(content) == Script.model_validate(AS_JSON)


@pytest.mark.parametrize("typed", ["5", "1.10", "007", "off", "no", "12:30", "1e3", "2026-01-02", "true", "null", "~"])
def test_text_stays_as_typed(typed):
    script = parse(f"turns:\n  - {typed}\n  - say: {typed}\n    expect:\n      contains: {typed}\n")
    assert script.turns == [typed, Turn(say=typed, expect=Expect(contains=typed))]


def test_free_form_values_get_the_types_of_json():
    script = parse('free: {a: 0.2, b: 5, c: true, d: null, e: "5", f: [no, 007, 12:30, 1e3, .5, 1e999]}')
    expected = {"a": 0.2, "b": 5, "c": True, "d": None, "e": "5", "f": ["no", "007", "12:30", 1000.0, 0.5, "1e999"]}
    assert json.dumps(script.free) == json.dumps(expected)


def test_a_key_without_a_value_counts_as_left_out():
    assert parse("name:\nturns:\nstrict: yes") == Script(strict=True)


def test_escapes_are_read_only_inside_double_quotes():
    script = parse(r"""turns: ["\ud83d\ude00", '\ud83d\ude00', "\\ud83d", "\ud83d \0"]""")
    assert script.turns == ["😀", r"\ud83d\ude00", r"\ud83d", "\ufffd \ufffd"]


text = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"))
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | text


@settings(max_examples=50)
@given(st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(text, inner), max_leaves=8))
def test_any_json_reads_as_json_does(value):
    assert parse(json.dumps({"free": value}, indent=2)).free == value


def test_json_may_have_both_tabs_and_an_escaped_emoji():
    assert parse(json.dumps({"turns": ["😀\t"]}, indent="\t")).turns == ["😀\t"]


def test_anchors_and_merges_share_settings():
    script = parse("turns:\n  - &first {say: one, expect: {contains: a}}\n  - {<<: *first, say: two}")
    assert script.turns[1] == Turn(say="two", expect=Expect(contains="a"))


def test_an_unknown_key_is_named_with_its_place_and_a_guess():
    message = refusal("turns:\n  - hello\n  - say: hi\n    expect:\n      contians: six\n")
    assert message == "sums.yaml, line 5, turns[1].expect.contians: Unknown key. Did you mean “contains”?"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("name: a\nrepeat: 1\nname: b", "line 3, name: This key is already set on line 1."),
        ("turns:\n  - say:", "line 2, turns[0].say: This key is required."),
        ("turns:\n  - expect: {}", "line 2, turns[0].say: This key is required."),
        ("repeat: many", "line 1, repeat: Input should be a valid integer"),
        ("turns:\n\t- hi", "line 2: Indent with spaces."),
        ("name:\xa0a\nrepeat: 1", "U+00A0 in place of a space"),
        ('name: "C:\\Users"', "single quotes"),
        ("name: a\n---\nname: b", "line 3: A second document"),
        ("name: a\nturns: [café]".encode("cp1252"), "not UTF-8 text after its first 19 bytes"),
        (f"```yaml\n{CLEAN}```\n", "line 1: Remove the lines of backticks"),
        ("free: {a: ${A}}", "line 1: Inside { } or [ ], put text that holds ${NAME} or {{…}} in quotes."),
        ("free: [Bearer {{user.key}}]", "put text that holds ${NAME} or {{…}} in quotes."),
        ("name: a".encode("utf-16-le"), "Save the file as UTF-8."),
        ("name: a\x1b", "U+001B"),
        ("# nothing\n", "empty"),
        ("- a list", "Expected keys with values"),
        ("free: &a [*a]", "refers to nothing"),
        ("free: !!python/object/apply:os.getcwd []", "Tags are not supported"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(content, expected):
    assert expected in refusal(content)


@pytest.mark.parametrize(
    "template",
    ["repeat: %s", "name: *%s", "name: !%s", 'name: "%s', "name: %s: x", "{name:%s}", "{%s}", "%s", "name: [%s]"],
)
def test_a_refusal_never_quotes_a_value(template):
    assert "4f1c9b7e" not in refusal(template % "sk-4f1c9b7e2d6a")


def test_an_alias_bomb_is_refused():
    levels = [f"  k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 30)]
    assert "Too large" in refusal("\n".join(["free:", "  k0: &k0 boom", *levels]))


def test_deep_nesting_is_refused_also_when_aliases_build_it():
    assert "nested" in refusal("free: " + "[" * 1_000_000)
    levels = [f"  k{n}: &k{n} [*k{n - 1}]" for n in range(1, 2000)]
    assert "nested" in refusal("\n".join(["free:", "  k0: &k0 x", *levels]))


def test_a_huge_or_missing_file_is_refused_by_name(tmp_path):
    path = tmp_path / "big.yaml"
    with pytest.raises(DocumentError, match=r"big\.yaml: No such file"):
        Document.read(path)
    path.write_bytes(b"#" * (MAX_BYTES + 1))
    with pytest.raises(DocumentError, match=r"big\.yaml: The file is larger than 5 MB"):
        Document.read(path)
