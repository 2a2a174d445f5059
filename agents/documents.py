"""Config files and chat scripts: YAML or JSON, checked against a pydantic model.

The model decides what a scalar means. A `str` field gets exactly what was typed, a number or `bool` field gets
pydantic's reading of that text, and a `FreeForm` field gets JSON's types. Unknown keys are always refused.
"""

import difflib
import json
import math
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import yaml
from django.utils.translation import gettext as _
from pydantic import BaseModel, BeforeValidator, ValidationError
from pydantic_core import ErrorDetails

from agents.yaml_tree import MAX_DEPTH, NULLS, KeyPath, Refusal, Tree, Unquoted

M = TypeVar("M", bound=BaseModel)

MAX_BYTES = 5_000_000  # room for dozens of book-length prompts
MAX_PROBLEMS_SHOWN = 10
NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]+)?|[-+]?[0-9]{0,99}\.[0-9]+")
_FENCED = re.compile(r"\A(\s*+)```[^\n]*\n(.*\n)```\s*\Z", re.DOTALL)  # as copied from a chat or a README


class DocumentError(Exception):
    """Names the document, the place and the cause. Never quotes a value, since any may be a secret."""


def _with_json_types(value: Any) -> Any:
    match value:
        case dict():
            return {key: _with_json_types(item) for key, item in value.items()}
        case list():
            return [_with_json_types(item) for item in value]
        case Unquoted() if value.lower() in ("true", "false"):
            return value.lower() == "true"
        case Unquoted() if NUMBER.fullmatch(value) and math.isfinite(float(value)):
            return int(value) if value.lstrip("-").isdigit() else float(value)
        case Unquoted():
            return str(value)
    return value


FreeForm = Annotated[Any, BeforeValidator(_with_json_types)]


def parse_document(content: bytes | str, model: type[M], name: str) -> M:
    return Document(content, name).validate(model)


class Document:
    """A parsed document. Keep it to give the place of a problem that is found after validation."""

    def __init__(self, content: bytes | str, name: str) -> None:
        self.name = name
        if len(content) > MAX_BYTES:
            raise DocumentError(self._describe(_("The file is larger than %d MB.") % (MAX_BYTES // 10**6)))
        self._tree = self._parse(self._decode(content) if isinstance(content, bytes) else content)
        if self._tree.root is None:
            raise DocumentError(self._describe(_("The file is empty.")))

    @classmethod
    def read(cls, path: str | Path) -> "Document":
        try:
            with Path(path).open("rb") as file:
                return cls(file.read(MAX_BYTES + 1), str(path))
        except OSError as error:
            raise DocumentError(f"{path}: {error.strerror}.") from None

    def validate(self, model: type[M]) -> M:
        # `null` is None where the model takes None. Elsewhere it is that word, and a key with no value is left out.
        not_none: set[KeyPath] = set()
        for _attempt in range(2):
            try:
                return model.model_validate(_with_nulls(self._tree.root, (), not_none), extra="forbid")
            except ValidationError as error:
                problems = error.errors(include_url=False)
            refused = (p["loc"] for p in problems if p["input"] is None and p["type"] != "extra_forbidden")
            if not (not_none := {self._path(location) for location in refused}):
                break
        raise DocumentError(self._report(problems, model))

    def describe(self, path: KeyPath, cause: str) -> str:
        """`cause`, after the document's name, the nearest known line and the key path."""
        known = (path[:length] for length in range(len(path), -1, -1) if path[:length] in self._tree.lines)
        return self._describe(cause, self._tree.lines[next(known)], path)

    def _describe(self, cause: str, line: int = 0, path: KeyPath = ()) -> str:
        keys = "".join(f"[{key}]" if isinstance(key, int) else f".{shown_key(key)}" for key in path).lstrip(".")
        return ", ".join(filter(None, [self.name, _("line %d") % line if line else "", keys])) + f": {cause}"

    def _decode(self, content: bytes) -> str:
        try:
            return content.decode(json.detect_encoding(content))
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise DocumentError(self._describe(_("This is not UTF-8 text. Save the file as UTF-8."), line)) from None

    def _parse(self, text: str) -> Tree:
        if control := re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]", text):
            cause = _("Remove the control character U+%04X.") % ord(control[0])
            raise DocumentError(self._describe(cause, text.count("\n", 0, control.start()) + 1))
        try:
            return Tree(_FENCED.sub(r"\1\n\2", text))
        except Refusal as refusal:
            raise DocumentError(self._describe(refusal.cause, refusal.line, refusal.path)) from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise DocumentError(self._describe(_syntax_cause(error, text, line), line)) from None

    def _path(self, location: KeyPath) -> KeyPath:
        """The keys of pydantic's `location` that are in the document. It also holds the names of union members."""
        node, path = self._tree.root, []
        for key in location:
            if (isinstance(node, dict) and key in node) or (isinstance(node, list) and key in range(len(node))):
                node = node[key]  # type: ignore[index]
                path.append(key)
        return tuple(path)

    def _report(self, problems: list[ErrorDetails], model: type[BaseModel]) -> str:
        # A misspelt key also makes the right one missing, so unknown keys come first.
        problems.sort(key=lambda problem: problem["type"] != "extra_forbidden")
        paths = [self._path(problem["loc"]) for problem in problems]
        parents = {path[:length] for path in paths for length in range(len(path))}
        causes: dict[KeyPath, ErrorDetails] = {}
        for path, problem in zip(paths, problems, strict=True):
            if problem["type"] == "missing":
                causes.setdefault((*path, problem["loc"][-1]), problem)
            elif path not in parents:  # else it is the complaint of a union member that was not meant
                causes.setdefault(path, problem)
        shown = list(causes.items())[:MAX_PROBLEMS_SHOWN]
        lines = [self.describe(path, _cause(problem, path, model)) for path, problem in shown]
        if len(causes) > len(shown):
            lines.append(_("… and %d more.") % (len(causes) - len(shown)))
        return "\n".join(lines)


def shown_key(key: str) -> str:
    """A slip such as `{api_key:sk-123}` puts a secret in a key, so only the words it begins with are shown."""
    words = re.match(r"(?:[^\W\d_]{1,24}\d?(?:[-_. ]+|$|(?=[:=]))){0,5}", key)
    shown = words[0] if words else ""
    return key if shown == key else f"{shown}…"


def _with_nulls(value: Any, path: KeyPath, not_none: set[KeyPath]) -> Any:
    match value:
        case dict():
            given = (key for key in value if not (_is_null(value[key], [""]) and (*path, key) in not_none))
            return {key: _with_nulls(value[key], (*path, key), not_none) for key in given}
        case list():
            return [_with_nulls(item, (*path, index), not_none) for index, item in enumerate(value)]
    return None if _is_null(value, NULLS) and (path not in not_none or not value) else value


def _is_null(value: Any, spellings: Any) -> bool:
    return isinstance(value, Unquoted) and value in spellings


def _syntax_cause(error: yaml.MarkedYAMLError, text: str, line: int) -> str:
    source = "".join(text.split("\n")[line - 1 : line])
    if re.match(r"[ -]*\t", source) and not text.lstrip().startswith("{"):
        return _("Indent with spaces. This line has a tab.")
    if "nesting depth" in str(error.problem):  # the parser looks ahead, and may meet its own limit before ours
        return _("Values are nested more than %d deep.") % MAX_DEPTH
    if source.lstrip().startswith("//"):
        return _("Begin a comment with #.")
    cause = _("This is not valid YAML: %s.") % error.problem
    if error.context_mark and error.context_mark.line + 1 != line:
        cause += " " + _("The part it belongs to begins on line %d.") % (error.context_mark.line + 1)
    if space := re.search("[\xa0\u3000]", "\n".join(text.split("\n")[max(line - 2, 0) : line])):
        return cause + " " + _("This line or the one above has U+%04X in place of a space.") % ord(space[0])
    if "escape" in str(error.problem) or "hexdecimal" in str(error.problem):
        return cause + " " + _("Put text with backslashes in single quotes.")
    return cause + " " + _("Check the indentation, and put text that holds a colon or a bracket in quotes.")


def _cause(problem: ErrorDetails, path: KeyPath, model: type[BaseModel]) -> str:
    match problem["type"]:
        case "extra_forbidden":
            known = _keys_at(path[:-1], model)
            if close := difflib.get_close_matches(str(path[-1])[:100].lower(), known, n=1):
                return _("Unknown key. Did you mean “%s”?") % close[0]
            return _("Unknown key. The keys here are: %s.") % ", ".join(known)
        case "missing":
            return _("This key is required.")
        case "model_type" | "dict_type":
            return _("Expected keys with values, as in “key: value”.")
        case "list_type" | "tuple_type":
            return _("Expected a list, as in “[one, two]”.")
        case "string_type":
            return _("Expected text. Put text that holds a colon or a bracket in quotes.")
    return problem["msg"].removeprefix("Value error, ").rstrip(".") + "."


def _keys_at(path: KeyPath, model: type[BaseModel]) -> list[str]:
    fields = _fields(model)
    for key in path:
        if key in fields:
            fields = _fields(fields[str(key)])
    return list(fields)


def _fields(annotation: Any) -> dict[str, Any]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    return {key: value for argument in get_args(annotation) for key, value in _fields(argument).items()}
