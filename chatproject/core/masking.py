"""URLs, command lines and parameters, fit to show, and the way back.

A secret can look like anything, so these rules list what is plainly harmless and hide the rest.
"""

import os
import re
from typing import Any
from urllib.parse import urlsplit

from chatproject.core.text import PLACEHOLDER

MASK = "***"
SECRET_MAPS = ("env", "headers", "query")

_CREDENTIAL_NAME = re.compile(
    r"(api|access).?key|secret|password|authorization|authentication|credential|headers|token$", re.IGNORECASE
)
_PATH_WORD = re.compile(
    r"|v\d{1,2}(alpha|beta)?\d?|api|apis|mcp|sse|http|stream|messages|server|servers|tools|openai|anthropic|ollama"
    r"|llm|ai|chat|completions|responses|models|deployments|engines|inference|compat|compatible-mode|paas|readonly"
    r"|rest|docs|api-docs|schema|(openapi|swagger)(\.v\d)?(\.json|\.ya?ml)?"
)
_QUERY_PAIR = re.compile(r"api-version=(\d{4}-\d\d-\d\d(-preview)?|preview|v1)")
_HOST = re.compile(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?")
_FLAG = re.compile(r"-[a-zA-Z]|--([a-z]{1,15}(-[a-z]{1,15}){0,4})?")
_SECRET_FLAG = re.compile(r"-.*(key|token|secret|pass|pwd|auth|cred|header|cookie|bearer).*")
_HARMLESS_FLAG = re.compile(r"-m|--(transport|port|host|from|with|python|(local-)?timezone|log-level)")
_NAME = r"[a-z]{1,20}([-_][a-z]{1,20}){0,5}"
_VERSION = r"((@|==)(latest|\d+(\.\d+){0,3}))?"
_LABELLED_PLACEHOLDER = re.compile(
    rf'([A-Za-z_-]{{1,30}}(="?|": ?"?)|user[-_:])?{PLACEHOLDER.pattern}(@([a-z-]{{1,30}}\.)+[a-z]{{2,10}})?'
)
_AROUND_PLACEHOLDERS = re.compile(r'((bearer|basic|token|bot|key|api-?key|ssws) )?[ :,;/|<>(){}"-]*', re.IGNORECASE)
_HARMLESS_ARGUMENT = re.compile(
    rf"run|exec|serve|stdio|sse|http|\.|(@{_NAME}/{_NAME}|mcp[-_/]{_NAME}|{_NAME}[-_]mcp(-server)?){_VERSION}"
    rf"|(\.?/)?({_NAME}/)*{_NAME}\.(py|js|mjs|ts|jar|sh)"
)


def is_harmless_template(text: str) -> bool:
    """Whether it has placeholders, and beside them only labels, a scheme's name, punctuation or a path."""
    first = PLACEHOLDER.search(text)
    if not first:
        return False
    before, after = text[: first.start()], PLACEHOLDER.sub("", text[first.end() :])
    folder, _slash, stem = before.rpartition("/")
    if (first[1] == "user.folder" and not before) or _exists(folder):
        return bool(re.fullmatch(r"[\w./-]*", stem + after))
    return bool(_AROUND_PLACEHOLDERS.fullmatch(_LABELLED_PLACEHOLDER.sub("", text)))


def mask_url(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return MASK
    userinfo, _, host = parts.netloc.rpartition("@")
    # A password with a bare / ? or # in it ends the host early, and its first half would pass for one.
    if not (parts.scheme and _HOST.fullmatch(host)) or "@" in parts.path + parts.query + parts.fragment:
        return url and MASK
    path = "/".join(word if _PATH_WORD.fullmatch(word) else MASK for word in parts.path.split("/"))
    query = "&".join(pair if _QUERY_PAIR.fullmatch(pair) else MASK for pair in parts.query.split("&"))
    tail = (parts.query and f"?{query}") + (parts.fragment and f"#{MASK}")
    return f"{parts.scheme}://{userinfo and MASK + '@'}{host}{path}{tail}"


def mask_command(command: str) -> str:
    return command if re.fullmatch(r"[\w./~+-]*", command) or _exists(command) else MASK


def mask_arguments(arguments: list[str]) -> list[str]:
    return [_mask_argument(argument, before) for before, argument in zip(["", *arguments], arguments, strict=False)]


def _mask_argument(argument: str, before: str) -> str:
    if is_harmless_template(argument):
        return argument
    if _SECRET_FLAG.fullmatch(before) and "=" not in before:
        return MASK
    flag, equals, value = argument.partition("=")
    if _FLAG.fullmatch(flag) and "=" not in value:
        return flag + equals + (value and _mask_argument(value, flag))
    if re.match(r"https?://", argument):
        return mask_url(argument)
    after_harmless_flag = _HARMLESS_FLAG.fullmatch(before) and re.fullmatch(r"[A-Za-z_./-]{1,40}|[\d.]{1,15}", argument)
    return argument if after_harmless_flag or _HARMLESS_ARGUMENT.fullmatch(argument) or _exists(argument) else MASK


def _exists(path: str) -> bool:
    return os.path.isabs(path) and os.path.exists(path)  # noqa: PTH110, PTH117 (pathlib raises on overlong names)


def mask_parameters(value: Any, is_secret: bool = False) -> Any:
    """A model's parameters with MASK for each text under a name like a credential's. Some gateways take those there."""
    if isinstance(value, dict):
        return {name: mask_parameters(item, is_secret or is_credential(name)) for name, item in value.items()}
    if isinstance(value, list):
        return [mask_parameters(item, is_secret) for item in value]
    return MASK if is_secret and value and isinstance(value, str) else value


def is_credential(name: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(name))
