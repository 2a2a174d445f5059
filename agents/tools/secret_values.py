"""Which values of a service's config are secret.

A result must keep `production`, a region or a folder, although the config holds them too. So a value counts as
secret by its name (`API_KEY`), by its place (the password of a URL), or because it looks generated.
"""

import base64
import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from agents.runtime.snapshots import ServiceSnapshot
from chatproject.core.masking import SECRET_MAPS, is_harmless_template
from chatproject.core.secret_names import is_secret_name, plain_name
from chatproject.core.text import PLACEHOLDER

_GAP = "\ue000"  # stands for a placeholder while the text around it is judged
_MIN_PIECE_CHARS = 6  # beside a placeholder, anything shorter is a label such as `user-`
_IDENTIFIER_NAME = re.compile(
    r"(^|_)(ids?|name|user|username|email|host|hostname|region|model|version|project|tenant|account|org|organization"
    r"|workspace|team|channels?|bucket|database|repo|repository|branch|commit|index|schema|table|collection"
    r"|dataset|namespace|cluster|sheet|folder|env|environment|stage)$"
)
_MAX_IDENTIFIER_CHARS = 100  # under SERVICE_ACCOUNT, anything longer is the account's key
_SETTING = re.compile(
    r"true|false|none|null|auto|default|enabled|disabled|required|optional|basic|bearer|oauth2?", re.IGNORECASE
)
_SCHEME = re.compile(r"(bearer|basic|token|bot|api-?key|key|ssws)\s+(\S+)", re.IGNORECASE)
_URL = re.compile(r"[a-z][a-z0-9+.:-]*://\S+", re.IGNORECASE)
_PAIR = re.compile(r"""([\w.-]+)=("[^"]*"|'[^']*'|\{[^}]*\}(?=;|$)|[^;&=]+(?=;)|[^\s;&]+)""")
_ASSIGNMENT = re.compile(r"([A-Za-z_][\w.-]*)(?:=|:(?!//)\s*)([^=].*)", re.DOTALL)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def secrets_of(service: ServiceSnapshot) -> set[str]:
    """What to mask in results. Of what fills a placeholder, only the personal key is secret."""
    return _beside_placeholders(secret_values, service)


def possible_secrets_of(service: ServiceSnapshot) -> set[str]:
    return _beside_placeholders(possible_secrets, service)


def _beside_placeholders(find: Callable[[dict[str, Any]], set[str]], service: ServiceSnapshot) -> set[str]:
    config = dict(service.stored_config)
    config["args"] = [_with_gaps(argument) for argument in config.get("args", [])]
    for key in SECRET_MAPS:
        config[key] = {name: _with_gaps(value) for name, value in config.get(key, {}).items()}
    found = {service.personal_key}
    for secret in find(config):
        if _GAP in secret:
            pieces = (piece.strip(" :;,=/-_.") for piece in secret.split(_GAP))
            found.update(piece for piece in pieces if len(piece) >= _MIN_PIECE_CHARS)
        else:
            found.add(secret)
    return found - {""}


def _with_gaps(text: str) -> str:
    return _GAP if is_harmless_template(text) else PLACEHOLDER.sub(_GAP, text)


def secret_values(config: dict[str, Any]) -> set[str]:
    found = {
        config.get("client_secret", ""),
        *_in_url("", config.get("url", "")),
        *_in_url("", config.get("base_url", "")),
    }
    for name, value in [pair for key in SECRET_MAPS for pair in config.get(key, {}).items()]:
        found.update(_in_value(name, value))
    found.update(_in_arguments(config.get("args", [])))
    return found - {""}


def possible_secrets(config: dict[str, Any]) -> set[str]:
    """Every value that the admin hides. For diagnostics, where masking too much does little harm."""
    values = [value for key in SECRET_MAPS for value in config.get(key, {}).values()]
    # Options and the paths of files are what makes an error understandable.
    values += [arg for arg in config.get("args", []) if not re.fullmatch(r"--?[a-z-]+", arg) and not _is_file(arg)]
    url = urlsplit(config.get("url", ""))
    found = {*values, *secret_values(config)}
    for value in [*values, url.netloc.rpartition("@")[0], url.path, url.query]:
        found.update(unquote(word) for word in re.split(r"[\s=:@/?&,;]", value) if len(word) >= 6)
    return found - {"Bearer", "bearer"}  # a refusal often says that this word is missing


def looks_generated(text: str) -> bool:
    """Whether it mixes letters, digits and case as keys do, and as `gpt-4o-mini` and `us-east-1` do not."""
    for run in re.findall(r"[A-Za-z0-9]{8,}", text):
        digit_changes = len(re.findall(r"(?=\d\D|\D\d)", run))
        case_changes = len(re.findall(r"(?=[a-z][A-Z]|[A-Z][a-z])", run))
        if digit_changes >= 3 or len(run) >= 32:
            return True
        if len(run) >= 16 and (digit_changes or case_changes > len(run) * 0.4):
            return True
    return bool(_UUID.search(text))


def _in_arguments(arguments: list[str]) -> Iterator[str]:
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if re.fullmatch(r"-l?c", before) and " " in argument:  # a shell's command line
            with suppress(ValueError):
                yield from _in_arguments(shlex.split(argument))
                continue
        if option := re.fullmatch(r"(--?[\w.-]+)=(.*)", argument, re.DOTALL):
            before, argument = option.groups()
        name = before if re.fullmatch(r"--?[\w.-]+", before) and not argument.startswith("--") else ""
        # As in `--env KEY=value` and `--header "X-Key: value"`.
        if not is_secret_name(name) and (assignment := _ASSIGNMENT.fullmatch(argument)):
            if looks_generated(assignment[1]):
                yield argument
            name, argument = assignment.groups()
        yield from _in_value(name, argument)


def _in_value(name: str, value: str) -> Iterator[str]:
    value = value.strip()
    if _SETTING.fullmatch(value) or (plain_name(name).endswith("tokens") and value.isdigit()):
        return
    if re.search(r"pass(word|wd|phrase)$", plain_name(name)) and is_secret_name(name):  # it may even look like a path
        yield value
    if _is_path(value):
        return
    if value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            yield from _in_json(name, json.loads(value))
            return
    if _URL.fullmatch(value):
        yield from _in_url(name, value)
    elif (scheme := _SCHEME.fullmatch(value)) and (is_secret_name(name) or scheme[1].lower() == "bearer"):
        yield scheme[2]
        with suppress(ValueError):  # Basic's user:password
            yield from _in_login(*base64.b64decode(scheme[2], validate=True).decode().split(":", 1))
    else:
        if is_secret_name(name) or _looks_like_a_password(value):
            yield value
        yield from _in_pieces(name, value)


def _in_pieces(name: str, value: str) -> Iterator[str]:
    """A value may be a connection string, cookies, a list of keys, or the lines of a private key."""
    for inner_name, inner in _PAIR.findall(value):
        if inner.strip("=") and not looks_generated(inner_name):  # or the = is the end of base64
            yield from _in_value(inner_name, inner.strip("\"'"))
            value = value.replace(f"{inner_name}={inner}", " ")
    for word in re.split(r"[\s,;]+", value):
        if _URL.fullmatch(word):
            yield from _in_url(name, word)
        elif login := re.match(r"([^:@/]+):(.+)@[\w(]", word):
            yield login[2]
        elif is_secret_name(name) or len(word) > _MAX_IDENTIFIER_CHARS or not _IDENTIFIER_NAME.search(plain_name(name)):
            yield from (part for part in {word, *word.split(":")} if looks_generated(part) and not _is_path(part))


def _in_json(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _in_json(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _in_json(name, item)
    else:
        yield from _in_value(name, str(value))


def _in_url(name: str, url: str) -> Iterator[str]:
    """Not `urlsplit`, which fails on the passwords that people leave unescaped in a database's URL."""
    rest = url.partition("://")[2]
    if login := re.match(r"([^:@/?]*)(?::(?!\d+[/?])([^?]*|[^@]*))?@", rest):
        user, password = unquote(login[1]), unquote(login[2] or "")
        yield from _in_login(user, password)
        yield base64.b64encode(f"{user}:{password}".encode()).decode()  # as it is sent
        rest = rest[login.end() :]
    path, *parameters = re.split(r"[?&;#]", rest)
    for segment in map(unquote, path.split("/")[1:]):
        if looks_generated(segment) or (is_secret_name(name) and len(segment) >= 16):
            yield segment
    for parameter in parameters:
        key, equals, value = parameter.partition("=")
        yield from _in_value(key, unquote(value)) if equals else _in_value("", unquote(key))


def _in_login(user: str, password: str = "") -> Iterator[str]:
    yield password
    if looks_generated(user) or (not password and len(user) >= 16):
        yield user


def _looks_like_a_password(value: str) -> bool:
    kinds = (r"[A-Za-z]", r"\d", r"[!$#%^&*]")
    return bool(re.fullmatch(r"[^\s=]{8,}", value)) and all(re.search(kind, value) for kind in kinds)


def _is_path(text: str) -> bool:
    """A key in base64 may begin with a slash too, but not with the name of a folder that exists."""
    top = re.match(r"/[^/]+", text)
    if top:
        return os.path.exists(top[0])  # noqa: PTH110 (pathlib raises on overlong names)
    return bool(re.match(r"(~|\.\.?)[/\\]|[A-Za-z]:\\", text))


def _is_file(text: str) -> bool:
    return _is_path(text) or os.path.exists(text)  # noqa: PTH110
