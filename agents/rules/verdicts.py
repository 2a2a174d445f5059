"""Whether a condition applies to a call, given what the tool may still make of the arguments."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from agents.rules.conditions import Condition, InvalidCondition, Unjudgeable, parsed
from agents.tools.arguments import Path, is_allowed_at
from agents.tools.loose_json import as_object
from agents.tools.schemas import with_parts

ALL_ARGUMENTS = "arguments"  # for names that are no identifiers: arguments["dry-run"]


@dataclass(frozen=True)
class Verdict:
    applies: bool
    doubt: str = ""  # why the condition could not be judged, which makes it apply


def judge(when: str, arguments: dict[str, Any], schema: dict[str, Any]) -> Verdict:
    """`schema` is the tool's own. This can take a second, so call it off the event loop."""
    if not when:
        return Verdict(True)
    try:
        condition = parsed(when)
        _check_unambiguous(condition, arguments, schema)
        # `has(limit) && limit > 100` says no to a call without one, which then runs with the tool's default.
        readings = arguments, _with_defaults(arguments, schema, schema)
        return Verdict(any(condition.holds_for(_variables(each, schema)) for each in readings))
    except (InvalidCondition, Unjudgeable) as error:
        return Verdict(True, str(error))
    except Exception as error:  # whatever a library makes of a model's arguments, the call must not pass for it
        return Verdict(True, type(error).__name__)


def _variables(arguments: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    if ALL_ARGUMENTS in _declared_in(schema):  # as by a gateway's call_tool(name, arguments)
        return arguments
    return arguments | {ALL_ARGUMENTS: arguments}


def _declared_in(schema: dict[str, Any]) -> set[str]:
    return {name for part in _parts(schema, schema) for name in as_object(part.get("properties"))}


def _check_unambiguous(condition: Condition, arguments: dict[str, Any], schema: dict[str, Any]) -> None:
    """Many servers convert a text that their schema does not allow, and Go's take `Amount` for `amount`."""
    read = {name.casefold() for name in condition.names}
    given = {name: value for name, value in arguments.items() if ALL_ARGUMENTS in read or name.casefold() in read}
    for path, value in _walk(given, arguments, ()):
        if isinstance(value, str) and not is_allowed_at(schema, path, value):
            raise Unjudgeable(_("The tool does not take this text for “%s”.") % path[0][1])
    spellings = {word.casefold(): word for word in condition.words}
    for path, _value in _walk(given, arguments, ()):
        key = str(path[-1][1])
        if key not in condition.words and key.casefold() in spellings:
            names = {"given": key, "read": spellings[key.casefold()]}
            raise Unjudgeable(_("The tool may take “%(given)s” for “%(read)s”.") % names)


def _walk(items: Any, container: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    for key, value in items.items() if isinstance(items, dict) else enumerate(items):
        inner = (*path, (container, key))
        yield inner, value
        if isinstance(value, dict | list):
            yield from _walk(value, value, inner)


def _with_defaults(value: Any, node: Any, root: dict[str, Any]) -> Any:
    if not isinstance(value, dict | list):
        return value
    for part in _parts(node, root):
        if isinstance(value, list):
            value = [_with_defaults(item, part.get("items"), root) for item in value]
            continue
        for name, field in as_object(part.get("properties")).items():
            if value.get(name) is not None:
                value = value | {name: _with_defaults(value[name], field, root)}
            elif defaults := [each["default"] for each in _parts(field, root) if each.get("default") is not None]:
                value = value | {name: defaults[0]}
    return value


def _parts(node: Any, root: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A schema, and all that it refers to or offers as alternatives."""
    return with_parts(node, root, ("allOf", "anyOf", "oneOf"))


def unknown_names(when: str, schema: dict[str, Any]) -> list[str]:
    """Those in a condition that are none of the tool's arguments. Raises InvalidCondition."""
    return sorted(parsed(when).names - _declared_in(schema) - {ALL_ARGUMENTS})
