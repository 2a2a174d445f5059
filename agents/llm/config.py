"""The address, key and parameters of an LLM config. Any part of a base URL but its host may be a secret."""

import base64
import json
import re
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from django.utils.translation import gettext as _

from agents.llm.presets import Quirks, preset_of
from agents.llm.values import plain_json
from agents.runtime.snapshots import LLMSnapshot

# For a config that states none. Hosted models have at least this, and Save and test finds a local server's.
ASSUMED_CONTEXT_TOKENS = 64_000

# Spaces, and the invisible characters that come along when text is copied from a web page.
_PADDING = " \t\r\n\u00a0\u202f\u3000\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_URL = re.compile(r"(\w{2,6}://)(?:[^\s/]*@)?([^\s/?#'\"]*)[^\s'\"]*")
_KEY_LIKE = re.compile(r"\bsk-[\w*.-]{6,}")
_PLAIN_SEGMENT = re.compile(r"v\d\w{0,6}|api|openai|deployments|compatible-mode")

# We write these, or could not read the reply that they lead to.
_RESERVED = frozenset(
    {"model", "messages", "input", "instructions", "tools", "functions", "stream", "n"}
    | {"background", "conversation", "previous_response_id"}
)
_ONLY_WITH_TOOLS = frozenset({"tool_choice", "parallel_tool_calls"})
OUTPUT_LIMITS = ("max_output_tokens", "max_completion_tokens", "max_tokens")


def normalize_base_url(url: str) -> str:
    """The URL as people paste it, reduced to the part that routes are added to. Never raises."""
    address, _mark, query = url.strip(_PADDING).partition("#")[0].partition("?")
    scheme, separator, rest = address.partition("://")
    host, slash, path = rest.partition("/")
    path = (slash + path).rstrip("/").removesuffix("/chat/completions").removesuffix("/responses").rstrip("/")
    if path.endswith("/v1/messages"):
        path = path.removesuffix("/messages")
    address = (scheme.lower() if separator else scheme) + separator + host + path
    return f"{address}?{query}" if query else address


def checked_base_url(url: str, provider: str = "custom") -> str:
    """Normalise and fill in what the preset knows, or raise a ValueError that does not repeat the URL."""
    url = normalize_base_url(url) or preset_of(provider, "").base_url
    if not url:
        raise ValueError(_("Enter the base URL, such as https://api.example.com/v1."))
    if not url.startswith(("http://", "https://")):
        raise ValueError(_("The base URL must start with http:// or https://."))
    if " " in url or not url.isprintable():
        raise ValueError(_("The base URL must not contain spaces or line breaks."))
    try:
        parts = urlsplit(url)
        usable = bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError(_("The base URL has no valid host and port. Percent-encode any / ? or # in a password."))
    preset = preset_of(provider, url)
    return url if parts.path else parts._replace(path=preset.path or urlsplit(preset.base_url).path).geturl()


def checked_api_key(key: str) -> str:
    key = key.strip(_PADDING).removeprefix("Bearer ").lstrip()
    if not (key.isascii() and key.isprintable()):
        raise ValueError(_("The API key contains a line break or a character that is not ASCII. Copy it again."))
    return key


@dataclass(frozen=True)
class Endpoint:
    base_url: str = field(repr=False)
    api_key: str = field(repr=False)
    direct: bool = False  # never through a proxy
    wire_headers: dict[str, str] = field(default_factory=dict, repr=False, compare=False)
    version_path: str = ""

    @property
    def _parts(self) -> SplitResult:
        return urlsplit(self.base_url)

    @property
    def host(self) -> str:
        return self._parts.netloc.rpartition("@")[2]

    @property
    def _login(self) -> str:
        parts = self._parts
        if not (parts.username or parts.password):
            return ""
        return base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()

    def url(self, route: str) -> str:
        parts = self._parts
        path = f"{parts.path.removesuffix(self.version_path)}{self.version_path}/{route}"
        return parts._replace(netloc=self.host, path=path).geturl()

    def at_root(self) -> "Endpoint":
        """Local servers have routes of their own beside /v1."""
        parts = self._parts
        return replace(self, base_url=parts._replace(path=parts.path.removesuffix("/v1")).geturl(), version_path="")

    def headers(self, key_header: str) -> dict[str, str]:
        headers = {}
        if self.api_key:
            headers = {key_header: self.api_key} if key_header else {"Authorization": f"Bearer {self.api_key}"}
        if login := self._login:
            headers["Authorization"] = f"Basic {login}"
        return headers | self.wire_headers

    def redact(self, text: str) -> str:
        """Servers and HTTP libraries repeat keys and URLs in their errors."""
        for secret in sorted(self._secrets(), key=len, reverse=True):
            # A short secret, such as the key "x", is also a piece of many ordinary words.
            pattern = re.escape(secret) if len(secret) >= 8 else rf"(?<!\w){re.escape(secret)}(?!\w)"
            text = re.sub(pattern, "***", text)
        return _KEY_LIKE.sub("***", _URL.sub(r"\1\2", text))

    def _secrets(self) -> set[str]:
        parts = self._parts
        in_url = {parts.username or "", parts.password or ""}
        in_url |= {segment for segment in parts.path.split("/") if not _PLAIN_SEGMENT.fullmatch(segment)}
        in_url |= {pair.split("=", 1)[-1] for pair in parts.query.split("&")}
        decoded = {*map(unquote, in_url), *(value for _name, value in parse_qsl(parts.query))}
        return {self.api_key, self._login, *in_url, *decoded} - {""}


def checked_parameters(parameters: Any) -> dict[str, Any]:
    if parameters in (None, ""):
        return {}
    if not isinstance(parameters, dict):
        raise ValueError(_('Parameters must be an object, such as {"temperature": 0.2}.'))
    if reserved := _reserved_in(parameters):
        names = ", ".join(sorted(reserved))
        raise ValueError(_("The chat sets these itself, so they cannot be parameters: %(names)s.") % {"names": names})
    try:
        return plain_json(json.loads(json.dumps(parameters)))
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(_("Parameters must be plain JSON: %(error)s.") % {"error": error}) from None


def _reserved_in(parameters: dict[str, Any]) -> frozenset[str]:
    """The one tool that staff may add is the provider's own for drawing, which needs nothing from us."""
    match parameters.get("tools"):
        case [{"type": "image_generation"}]:
            return _RESERVED.intersection(parameters) - {"tools"}
    return _RESERVED.intersection(parameters)


def request_parameters(parameters: dict[str, Any], quirks: Quirks, has_tools: bool) -> dict[str, Any]:
    left_out = _reserved_in(parameters) if has_tools else _reserved_in(parameters) | _ONLY_WITH_TOOLS
    return {quirks.renames.get(name, name): value for name, value in parameters.items() if name not in left_out}


def output_limit(parameters: dict[str, Any]) -> int | None:
    limits = (parameters.get(name) for name in OUTPUT_LIMITS)
    return next((limit for limit in limits if isinstance(limit, int) and limit > 0), None)


def forced_name(parameters: dict[str, Any]) -> str:
    """The tool that `tool_choice` names, if it is written as for Chat Completions."""
    match parameters.get("tool_choice"):
        case {"function": {"name": str(name)}}:
            return name
    return ""


def prompt_budget(context_tokens: int, parameters: dict[str, Any]) -> int:
    """The part of the context that is left once the reply has room."""
    reply_tokens = output_limit(parameters) or min(context_tokens // 4, 8192)
    return context_tokens - min(max(reply_tokens, context_tokens // 10), context_tokens // 2)


def assured_prompt_budget(llm: LLMSnapshot) -> int:
    """What fits whichever of a model and its fallbacks answers."""
    own = prompt_budget(llm.context_tokens or ASSUMED_CONTEXT_TOKENS, llm.parameters)
    return min(own, assured_prompt_budget(llm.fallback)) if llm.fallback else own
