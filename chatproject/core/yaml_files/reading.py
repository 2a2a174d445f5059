"""From a file to a pydantic model, or to the places of its problems.

The model decides what a scalar means. A `str` field gets exactly what was typed, a number or `bool` field gets
pydantic's reading of that text, and a `FreeForm` field gets JSON's types. Unknown keys are always refused.
"""

import math
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from django.utils.translation import gettext as _
from pydantic import BaseModel, BeforeValidator, ValidationError
from pydantic_core import ErrorDetails
from yaml.reader import Reader, ReaderError

from chatproject.core.yaml_files.causes import reader_cause, syntax_cause, validation_cause
from chatproject.core.yaml_files.yaml_tree import NULLS, KeyPath, Tree, TreeError, Unquoted

M = TypeVar("M", bound=BaseModel)

MAX_BYTES = 5_000_000  # room for dozens of book-length prompts
MAX_PROBLEMS_SHOWN = 10
NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]+)?|[-+]?[0-9]{0,99}\.[0-9]+")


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
        self._tree = self._parse(content)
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

    def _parse(self, content: bytes | str) -> Tree:
        try:
            text = Reader(content).buffer.removeprefix("\ufeff").removesuffix("\0")
            return Tree(text)
        except ReaderError as error:
            raise DocumentError(self._describe(reader_cause(error))) from None
        except TreeError as problem:
            raise DocumentError(self._describe(problem.cause, problem.line, problem.path)) from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise DocumentError(self._describe(syntax_cause(error, text, line), line)) from None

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
                *parent, key = problem["loc"]  # the key is in the document if only its value is missing
                causes.setdefault((*self._path(tuple(parent)), key), problem)
            elif path not in parents:  # else it is the complaint of a union member that was not meant
                causes.setdefault(path, problem)
        shown = list(causes.items())[:MAX_PROBLEMS_SHOWN]
        lines = [self.describe(path, validation_cause(problem, path, model)) for path, problem in shown]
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
