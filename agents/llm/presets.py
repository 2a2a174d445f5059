"""Known providers, how each departs from its wire's format, and learning more of that from refusals."""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from agents.runtime.images import MAX_IMAGES
from agents.runtime.snapshots import LLMSnapshot

LOCAL = "local"


@dataclass(frozen=True, kw_only=True)
class Quirks:
    """A preset gives the first guess, and `corrected` a better one from what the server answers."""

    key_header: str = ""  # takes the key in place of `Authorization: Bearer`
    refuses: frozenset[str] = frozenset()  # optional fields to leave out
    renames: dict[str, str] = field(default_factory=dict)  # parameters that go by another name
    needs_reasoning: bool = False  # past calls must carry reasoning_content, whoever made them
    needs_signature: bool = False  # past calls must carry Gemini's thought signature
    quota_is_a_rate: bool = False  # `insufficient_quota` means tokens per minute, and passes
    cache_control_for: tuple[str, ...] = ()  # the models, by the start of their names, that are cached only if asked
    takes_cache_key: bool = False
    takes_echo: bool = True
    takes_system_role: bool = True
    takes_past_calls: bool = True
    takes_user_after_tool: bool = True  # Mistral's models do not, whoever serves them
    takes_images_in_results: bool = True  # where the wire has a place for them
    max_images: int = MAX_IMAGES  # of one request
    image_halvings: int = 0  # after refusals that named no limit, and may be due to one image

    @property
    def image_limit(self) -> int:
        return self.max_images // 2**self.image_halvings


@dataclass(frozen=True)
class Preset:
    label: str | Promise
    base_url: str = ""
    api: str = "chat"
    path: str = ""  # the usual path, where each customer has a host of their own
    domains: tuple[str, ...] = ()  # a custom config on one of these is treated as this provider
    quirks: Quirks = field(default_factory=Quirks)


PRESETS = {
    "custom": Preset(_("Any OpenAI-compatible server")),
    "openai": Preset(
        "OpenAI",
        "https://api.openai.com/v1",
        api="responses",
        domains=("api.openai.com",),
        quirks=Quirks(takes_cache_key=True, renames={"max_tokens": "max_completion_tokens"}),
    ),
    "azure": Preset(
        "Azure OpenAI",
        path="/openai/v1",
        domains=("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
        quirks=Quirks(takes_cache_key=True, key_header="api-key"),
    ),
    "anthropic": Preset("Anthropic", "https://api.anthropic.com/v1", api="anthropic", domains=("api.anthropic.com",)),
    "gemini": Preset(
        "Google Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        domains=("generativelanguage.googleapis.com",),
        quirks=Quirks(needs_signature=True),
    ),
    "deepseek": Preset(
        "DeepSeek", "https://api.deepseek.com", domains=("api.deepseek.com",), quirks=Quirks(needs_reasoning=True)
    ),
    "qwen": Preset(
        "Qwen (Alibaba Cloud)",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        domains=("aliyuncs.com",),
        quirks=Quirks(quota_is_a_rate=True),
    ),
    "kimi": Preset(
        "Kimi (Moonshot AI)",
        "https://api.moonshot.ai/v1",
        domains=("api.moonshot.ai", "api.moonshot.cn", "api.kimi.com"),
        quirks=Quirks(needs_reasoning=True),
    ),
    "mistral": Preset(
        "Mistral",
        "https://api.mistral.ai/v1",
        domains=("mistral.ai",),
        quirks=Quirks(
            refuses=frozenset({"stream_options"}),
            renames={"max_completion_tokens": "max_tokens"},
            takes_user_after_tool=False,
        ),
    ),
    "openrouter": Preset(
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        domains=("openrouter.ai",),
        quirks=Quirks(takes_cache_key=True, cache_control_for=("anthropic/", "~anthropic/")),
    ),
    "ollama": Preset("Ollama", "http://localhost:11434/v1"),
    "vllm": Preset("vLLM", "http://localhost:8000/v1"),
    "llamacpp": Preset("llama.cpp", "http://localhost:8080/v1"),
    LOCAL: Preset(_("Built-in starter model")),
}


def preset_of(provider: str, base_url: str) -> Preset:
    if provider != "custom" and provider in PRESETS:
        return PRESETS[provider]
    host = f".{urlsplit(base_url).hostname}"
    known = (preset for preset in PRESETS.values() if any(host.endswith(f".{name}") for name in preset.domains))
    return next(known, PRESETS["custom"])


def quirks_of(provider: str, base_url: str) -> Quirks:
    return preset_of(provider, base_url).quirks


# A reply means the same without these. Limits, routing and privacy parameters are never dropped.
_CACHING = ("cache_control", "prompt_cache_key")
_OUR_FIELDS = (
    *_CACHING,
    "stream_options",
    "include",
    "reasoning_content",
    "reasoning_details",
    "reasoning",
    "extra_content",
)
_TUNING = ("temperature", "top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty", "seed")
_HINTS = ("parallel_tool_calls", "reasoning_effort", "verbosity")
_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}

_UNSUPPORTED = re.compile(
    r"unsupported|unknown|unrecogni[sz]ed|unexpected|extra.(forbidden|input)|not (\w+ )?(support|allow|permit)"
    r"|deprecated|cannot both|only \S+ is allowed"
)
_MISSING = re.compile(r"missing|must be passed back")
_STALE_ECHO = re.compile(r"signature|thinking|encrypted.content|item .{0,100}(not found|required)")
_NO_SYSTEM_ROLE = re.compile(r"(system (role|messages?)|developer instruction).{0,30} not |not support 'system'")
_TEXT_RESULTS_ONLY = re.compile(r"output of tool call|function_call_output|invalid type for 'input'")
_TOO_MANY_IMAGES = re.compile(r"too many images|number of images|at most \d+ image")
_IMAGE_LIMIT = re.compile(r"(?:at most|up to|maximum(?: [a-z]+){0,3}) \(?([1-9]\d?)\b")
_ORDER_OF_ROLES = re.compile(r"after role 'tool'|roles must alternate")
# Refusals that llama.cpp gives status 500, and OpenRouter 404.
DISGUISED_REFUSAL = re.compile(rf"image input is not supported|that support image input|{_ORDER_OF_ROLES.pattern}")
_ABOUT_IMAGES = re.compile(r"image|payload size")

# Refusing one of these says something about the model. Other refusals may be due to one chat's history.
_PARAMETERS = frozenset({"stream_options", "include", *_CACHING, *_TUNING, *_HINTS})
_REMEMBERED_SECONDS = 3600  # servers get upgraded
_lessons: dict[str, tuple[float, Quirks]] = {}


class QuirkMemory:
    """What one config's server refused lately, so that each round need not find out again."""

    def __init__(self, llm: LLMSnapshot, has_tools: bool) -> None:
        # Some models refuse a parameter only beside tools.
        self._key = json.dumps([llm.name, llm.base_url, llm.api, llm.model, llm.parameters, has_tools])

    def recall(self, quirks: Quirks) -> Quirks:
        until, learnt = _lessons.get(self._key, (0, quirks))
        if until <= time.monotonic():
            return quirks
        return replace(
            quirks,
            refuses=quirks.refuses | (learnt.refuses & _PARAMETERS),
            renames=learnt.renames,
            takes_user_after_tool=learnt.takes_user_after_tool,
            takes_images_in_results=learnt.takes_images_in_results,
            max_images=learnt.max_images,
        )

    def keep(self, accepted: Quirks) -> None:
        _lessons[self._key] = time.monotonic() + _REMEMBERED_SECONDS, accepted


def corrected(quirks: Quirks, sent: set[str], has_calls: bool, said: str) -> Quirks | None:
    """Quirks under which a refused request with the fields `sent` may be accepted, if the refusal suggests any."""
    return next((guess for guess in _guesses(quirks, sent, has_calls, said.lower()) if guess != quirks), None)


def _guesses(quirks: Quirks, sent: set[str], has_calls: bool, said: str) -> Iterator[Quirks]:
    words = set(re.findall(r"\w+", said.replace("include_usage", "stream_options")))
    if _ORDER_OF_ROLES.search(said):  # first, as llama.cpp also quotes its template, which may hold any word
        yield replace(quirks, takes_user_after_tool=False)
    if _MISSING.search(said) and "reasoning_content" in words:
        yield replace(quirks, needs_reasoning=True)
    if _MISSING.search(said) and "thought_signature" in words:
        yield replace(quirks, needs_signature=True)
    if _UNSUPPORTED.search(said):
        for name in _OTHER_NAME.keys() & words & sent - set(quirks.renames.values()):
            yield replace(quirks, renames=quirks.renames | {name: _OTHER_NAME[name]})
    for name in _OUR_FIELDS + (_TUNING + _HINTS if _UNSUPPORTED.search(said) else ()):
        if name in words and name in sent and (name not in ("include", "reasoning") or _UNSUPPORTED.search(said)):
            yield replace(quirks, refuses=quirks.refuses | {name})
    if _STALE_ECHO.search(said):
        yield replace(quirks, takes_echo=False)
    if _NO_SYSTEM_ROLE.search(said):
        yield replace(quirks, takes_system_role=False)
    yield from _guesses_about_images(quirks, said)
    if has_calls and "tools" not in sent:  # Bedrock takes past calls only beside tools
        yield replace(quirks, takes_past_calls=False)
    yield replace(quirks, takes_user_after_tool=False)  # a gateway may not pass on the cause


def _guesses_about_images(quirks: Quirks, said: str) -> Iterator[Quirks]:
    if _TEXT_RESULTS_ONLY.search(said):  # LM Studio and older llama.cpp, on the Responses API
        yield replace(quirks, takes_images_in_results=False)
    if _TOO_MANY_IMAGES.search(said) and (limit := _IMAGE_LIMIT.search(said)):
        yield replace(quirks, max_images=min(int(limit[1]), quirks.max_images))
    if _ABOUT_IMAGES.search(said) and quirks.image_limit:
        yield replace(quirks, image_halvings=quirks.image_halvings + 1)
