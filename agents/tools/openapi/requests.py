"""From a call's arguments to its HTTP request. No argument decides the host, or displaces what staff have set."""

import json
import re
import unicodedata
from collections import defaultdict
from typing import Any
from urllib.parse import quote, unquote

import httpx2

from agents.tools.openapi.http import USUAL_HEADERS, with_fixed_query
from agents.tools.openapi.plans import PATH_VARIABLE, Body, Place, Plan, header_key, types_of
from agents.tools.openapi.servers import path_of, server_address
from agents.tools.openapi.styles import BadArgument, Pairs, as_it_is, escaped, expanded, pairs, plain

Config = dict[str, Any]
Placed = list[tuple[Place, Any]]

MAX_NAMES_TOLD = 60
_SAFE_IN_A_PATH = "/%:@!$&'()*+,;="


def fixed_names(config: Config) -> set[tuple[str, str]]:
    """The location and name of each parameter that staff have set."""
    headers = {header_key(name): value for name, value in config.get("headers", {}).items()}
    cookies = [each.partition("=")[0].strip() for each in headers.get("cookie", "").split(";")]
    named = {"header": headers, "cookie": cookies, "query": config.get("query", {})}
    return {(location, name) for location, names in named.items() for name in names if name}


def build_request(definition: dict[str, Any], arguments: dict[str, Any], config: Config) -> httpx2.Request:
    """Raises BadArgument."""
    plan: Plan = definition["request"]
    placed = _placed(plan, arguments, definition["input_schema"]["required"])
    _check_no_second_values(definition, placed)
    by_location: dict[str, Placed] = {each: [] for each in ("path", "query", "header", "cookie", "field", "body")}
    for place, value in placed:
        by_location[place["location"]].append((place, value))
    for name, place in plan["places"].items():
        if place["location"] == "path":
            _check_slashes(name, arguments[name], definition["input_schema"]["properties"][name])

    headers = httpx2.Headers(USUAL_HEADERS | {"Accept": plan["accept"]})
    headers.update(_headers(by_location["header"]))
    headers.update(config.get("headers", {}))
    if cookies := _unfixed_pairs(by_location["cookie"], "cookie", config):
        headers["Cookie"] = "; ".join(filter(None, [headers.get("Cookie"), *map("=".join, cookies)]))
    content = {}
    if "body" in plan:
        content = _content(plan["body"], by_location["field"], by_location["body"], headers)
    try:
        address = _address(plan, by_location["path"], by_location["query"], config)
    except httpx2.InvalidURL:
        raise BadArgument("its arguments are too long for an address") from None
    return httpx2.Request(plan["method"], address, headers=headers, **content)


def _placed(plan: Plan, arguments: dict[str, Any], required: list[str]) -> Placed:
    """A misspelt filter must not be dropped in silence: the call would then apply to everything."""
    places = plan["places"]
    unknown = [name for name, value in arguments.items() if name not in places and value is not None]
    if unknown and not ("body" in plan and plan["body"]["is_open"]):
        known = ", ".join(list(places)[:MAX_NAMES_TOLD]) or "none"
        raise BadArgument(f"it has no argument {', '.join(unknown[:MAX_NAMES_TOLD])}. Its arguments are: {known}")
    placed = [(place, arguments[name]) for name, place in places.items() if name in arguments]
    placed = [(place, value) for place, value in placed if value is not None or place["location"] == "field"]
    if missing := [name for name in required if all(place is not places[name] for place, _value in placed)]:
        raise BadArgument(f"it needs the argument {', '.join(missing)}")
    return placed + [(Place(location="field", name=name), arguments[name]) for name in unknown]


def _check_no_second_values(definition: dict[str, Any], placed: Placed) -> None:
    """An object's keys can become names in the request. `note={"amount": 9000}` must not pass for `amount`,
    which a rule or a person has judged by its own value.
    """
    plan: Plan = definition["request"]
    is_form = "body" in plan and plan["body"]["encoding"] in ("form", "multipart")
    holders: dict[str, list[Place]] = defaultdict(list)  # by each name in the request, what may set it
    for place in plan["places"].values():
        holders[place["name"].casefold()].append(place)
    undeclared: list[tuple[Place, str]] = []
    for place, value in placed:
        argument = next((name for name, each in plan["places"].items() if each is place), None)
        if argument is None and is_form:
            undeclared.append((place, place["name"]))
        elif argument and isinstance(value, dict) and place.get("explode") and place.get("style") == "form":
            declared = definition["input_schema"]["properties"][argument].get("properties", {})
            undeclared += [(place, key) for key in value if key not in declared]
            for key in value.keys() | declared.keys():
                holders[key.casefold()].append(place)
    for place, name in undeclared:
        spelt = name.strip().casefold()
        if any(other is not place for other in holders[spelt] + holders[spelt.partition("[")[0]]):
            raise BadArgument(f"{name} would be sent as a second value of another argument")


def _check_slashes(name: str, value: Any, schema: dict[str, Any]) -> None:
    """Many servers decode an escaped slash, and may then take a route that the document leaves out."""
    for item in value if isinstance(value, list) else [value]:
        if "/" in unquote(plain(item)) and not _takes_a_slash(schema, item):
            raise BadArgument(f"{name} is a part of the path, and cannot hold a slash")


def _takes_a_slash(schema: dict[str, Any], value: Any) -> bool:
    """Free text does, since it may be the name of a file or a branch."""
    if "enum" in schema:
        return value in schema["enum"]
    if options := schema.get("anyOf") or ([schema["items"]] if "items" in schema else []):
        return any(_takes_a_slash(option, value) for option in options)
    types = set(types_of(schema) or ["string"])
    return bool(types & {"string", "array", "object"}) and schema.get("format") not in ("uuid", "date", "date-time")


def _address(plan: Plan, in_path: Placed, in_query: Placed, config: Config) -> httpx2.URL:
    server = server_address(plan, config)
    assert server  # or the tool would not have been offered
    values = {place["name"]: _path_value(place, value) for place, value in in_path}
    template, _, own_query = plan["path"].partition("?")  # which the spec forbids, and documents have
    path = "/".join(_segment(each, values) for each in template.split("/"))
    query = [
        _filled(own_query, values),
        *map("=".join, _unfixed_pairs(in_query, "query", config)),
    ]
    target = "?".join(filter(None, [path_of(server) + path, "&".join(filter(None, query))]))
    return with_fixed_query(server.copy_with(raw_path=target.encode()), config)


def _path_value(place: Place, value: Any) -> str:
    text = expanded(place, value, escaped)
    if not unquote(text).strip() or value in ("", [], {}):
        raise BadArgument(f"{place['name']} is a part of the path, and cannot be empty")
    return text


def _filled(template: str, values: dict[str, str]) -> str:
    pieces = PATH_VARIABLE.split(template)  # the names are at the odd places
    return "".join(values[each] if index % 2 else quote(each, _SAFE_IN_A_PATH) for index, each in enumerate(pieces))


def _segment(template: str, values: dict[str, str]) -> str:
    segment = _filled(template, values)
    if (names := PATH_VARIABLE.findall(template)) and _may_leave_its_place(segment):
        raise BadArgument(f'{", ".join(names)} is a part of the path, and cannot be "." or "..", or hold such a step')
    return segment


def _may_leave_its_place(segment: str) -> bool:
    """Slashes are escaped. But proxies and servers decode a path, some more than once, and then resolve its dots."""
    for _round in range(4):
        segment = unicodedata.normalize("NFKC", unquote(segment))
    steps = [re.split(r"[;?#\x00]", step)[0].strip() for step in re.split(r"[/\\]", segment)]
    is_empty = not segment.strip("/\\ ")
    return is_empty or "." in steps or ".." in steps or unquote(segment) != segment


def _unfixed_pairs(placed: Placed, location: str, config: Config) -> Pairs:
    """An object's keys become names too."""
    found = [pair for place, value in placed for pair in pairs(place, value)]
    fixed = {name.lower() for where, name in fixed_names(config) if where == location}
    for name, _text in found:
        if unquote(name).lower() in fixed or unquote(name).partition("[")[0].lower() in fixed:
            raise BadArgument(f"{unquote(name)} is set by the service, and cannot be given")
    return found


def _headers(placed: Placed) -> dict[str, str]:
    headers = {place["name"]: expanded(place, value, as_it_is).strip(" ") for place, value in placed}
    for name, text in headers.items():
        if not (text.isascii() and text.replace("\t", "").isprintable()) or text != text.strip():
            raise BadArgument(f"{name} is a header, and must be one line of ASCII text")
    return headers


def _content(body: Body, fields: Placed, whole: Placed, headers: httpx2.Headers) -> dict[str, Any]:
    """The body, as arguments for httpx. Sets its type in `headers`."""
    if not (fields or whole or body["required"]):
        return {}
    value = whole[0][1] if whole else {place["name"]: value for place, value in fields}
    if body["encoding"] == "json":
        headers.setdefault("Content-Type", body["media_type"])
        return {"content": json.dumps(value, ensure_ascii=False).encode()}
    headers["Content-Type"] = body["media_type"]  # one that staff have set for the API's JSON would not fit
    if body["encoding"] == "text":
        return {"content": plain(value).encode()}
    if not isinstance(value, dict):
        raise BadArgument("body is a form, and must be an object")
    if whole:
        fields = [(Place(location="field", name=name), item) for name, item in value.items()]
    if body["encoding"] == "form":
        return {"content": "&".join("=".join(pair) for place, item in fields for pair in pairs(place, item)).encode()}
    del headers["Content-Type"]  # httpx writes it, with the boundary
    return {"files": [part for place, item in fields for part in _parts(place, item)]}


def _parts(place: Place, value: Any) -> list[tuple[str, tuple[str | None, bytes, str | None]]]:
    media_type = place.get("media_type", "")
    if "*" in media_type:
        media_type = ""
    if place.get("is_file"):
        files = [_file(place, each) for each in (value if isinstance(value, list) else [value]) if each is not None]
        return [(place["name"], (filename, text.encode(), media_type or None)) for filename, text in files]
    items = value if isinstance(value, list) else [value]
    if "style" not in place and any(isinstance(item, dict | list) for item in items):
        media_type = media_type or "application/json"
    return [(name, (None, text.encode(), media_type or None)) for name, text in pairs(place, value, as_it_is)]


def _file(place: Place, value: Any) -> tuple[str, str]:
    match value:
        case {"filename": str(filename), "text": str(text)} if filename:
            return re.sub(r"[/\\]", "_", filename), text
        case str(text):
            return place["name"], text
    raise BadArgument(f'{place["name"]} is a file, and must be given as {{"filename": …, "text": …}}')
