"""Known providers, how each departs from its wire's format, and learning more of that from refusals."""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from agents.runtime.client_options import NO_OPTIONS, ClientOptions
from agents.runtime.images import MAX_IMAGES
from agents.runtime.snapshots import LLMSnapshot

LOCAL = "local"
# For an API that demands a limit, in the order in which they are tried. Every current Claude takes the first.
_OUTPUT_TOKENS = (32_000, 8000, 2000)


@dataclass(frozen=True, kw_only=True)
class Quirks:
    """A preset gives the first guess, and `corrected` a better one from what the server answers."""

    key_header: str = ""  # takes the key in place of `Authorization: Bearer`
    refuses: frozenset[str] = frozenset()  # optional fields to leave out
    refuses_of_client: frozenset[str] = frozenset()  # the same for one program's values, so it is never remembered
    renames: dict[str, str] = field(default_factory=dict)  # parameters that go by another name
    needs_reasoning: bool = False  # past calls must carry reasoning_content, whoever made them
    needs_signature: bool = False  # past calls must carry Gemini's thought signature
    quota_is_a_rate: bool = False  # `insufficient_quota` means tokens per minute, and passes
    cache_control_for: tuple[str, ...] = ()  # the models, by the start of their names, that are cached only if asked
    takes_cache_key: bool = False
    takes_echo: bool = True
    takes_system_role: bool = True
    takes_past_calls: bool = True
    takes_format_with_tools: bool = True  # some refuse both at once, and others then let the model call no tool
    takes_user_after_tool: bool = True  # Mistral's models do not, whoever serves them
    takes_images_in_results: bool = True  # where the wire has a place for them
    max_images: int = MAX_IMAGES  # of one request
    image_halvings: int = 0  # after refusals that named no limit, and may be due to one image
    max_description_chars: int | None = None  # of a tool
    cuts_silently: bool = False  # it leaves out what does not fit its context, and answers all the same
    context_tokens: int | None = None  # as the server gave it away; 0 if it was asked and did not say
    most_tokens_read: int = 0  # of one prompt, by its own count. Its context is no smaller
    default_output_tokens: int = _OUTPUT_TOKENS[0]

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
    fingerprint: str = ""  # and so is one whose replies have this `system_fingerprint`
    quirks: Quirks = field(default_factory=Quirks)


ONLY_MAX_TOKENS = {"max_completion_tokens": "max_tokens"}
_LOCAL_SERVER = Quirks(takes_format_with_tools=False)  # a format is a grammar there, which has no room for a call
_CUTTING_SERVER = replace(_LOCAL_SERVER, renames=ONLY_MAX_TOKENS, cuts_silently=True)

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
        "DeepSeek",
        "https://api.deepseek.com",
        domains=("api.deepseek.com",),
        quirks=Quirks(needs_reasoning=True, renames=ONLY_MAX_TOKENS),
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
            renames=ONLY_MAX_TOKENS,
            takes_user_after_tool=False,
        ),
    ),
    "openrouter": Preset(
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        domains=("openrouter.ai",),
        quirks=Quirks(takes_cache_key=True, cache_control_for=("anthropic/", "~anthropic/")),
    ),
    "groq": Preset("Groq", "https://api.groq.com/openai/v1", domains=("api.groq.com",)),
    "ollama": Preset(
        "Ollama",
        "http://localhost:11434/v1",
        fingerprint="fp_ollama",
        quirks=_CUTTING_SERVER,
    ),
    "lmstudio": Preset("LM Studio", "http://localhost:1234/v1", quirks=_CUTTING_SERVER),
    "vllm": Preset("vLLM", "http://localhost:8000/v1", quirks=_LOCAL_SERVER),
    "llamacpp": Preset("llama.cpp", "http://localhost:8080/v1", quirks=_LOCAL_SERVER),
    LOCAL: Preset(_("Built-in starter model"), quirks=_LOCAL_SERVER),
}


@lru_cache(256)  # it depends on its arguments alone
def preset_of(provider: str, base_url: str) -> Preset:
    if provider != "custom" and provider in PRESETS:
        return PRESETS[provider]
    host = f".{urlsplit(base_url).hostname}"
    known = (preset for preset in PRESETS.values() if any(host.endswith(f".{name}") for name in preset.domains))
    return next(known, PRESETS["custom"])


def quirks_of(provider: str, base_url: str) -> Quirks:
    return preset_of(provider, base_url).quirks


def recognised(quirks: Quirks, fingerprint: object) -> Quirks:
    """With those of the server that a reply gives away."""
    for preset in PRESETS.values():
        if preset.fingerprint and preset.fingerprint == fingerprint:
            return replace(
                quirks,
                renames=quirks.renames | preset.quirks.renames,
                cuts_silently=preset.quirks.cuts_silently,
                takes_format_with_tools=preset.quirks.takes_format_with_tools,
            )
    return quirks


# A reply means the same without these. Limits, routing and privacy parameters are never dropped.
# A dot leads into an object of the body. Those go first, so that the rest of their object stays.
SUMMARY = "reasoning.summary"
_ECHOES = ("reasoning_content", "reasoning_details", "extra_content")
_EFFORT = ("reasoning.effort", "reasoning_effort")
_THINKING = ("thinking", "think", "enable_thinking")
_HINTS = (*_EFFORT, "output_config.effort", *_THINKING, SUMMARY, "text.verbosity", "verbosity", "parallel_tool_calls")
_CACHING = ("cache_control", "prompt_cache_key")
_TUNING = ("temperature", "top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty", "seed")
_OPTIONAL = (*_CACHING, "stream_options", *_ECHOES, *_HINTS, "include", "reasoning", *_TUNING)
_NEVER_NEEDED = {*_CACHING, "stream_options", SUMMARY, *_ECHOES}  # dropped on any refusal that names them
_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}

# What else servers call a field. Its own name is known in any spelling, such as `reasoningEffort`.
_CANNOT_THINK = (
    r"not support (thinking|reasoning)(?![._]\w| (content|details|summar))|think value|invalid reasoning value"
    r"|(thinking( level| budget| config|\.type\S+)?|reasoning) is not (supported|enabled)"
)
_ALSO_CALLED = {
    "stream_options": "include.?usage",
    "include": r"encrypted.content is not supported",
    "text.verbosity": "verbosity",
    "presence_penalty": "(?<![_a-z])penalty is not",
    "frequency_penalty": "(?<![_a-z])penalty is not",
    SUMMARY: rf"reasoning summaries|{_CANNOT_THINK}|parameter\W+reasoning(\.effort)?(?![.\w])",
    "reasoning": _CANNOT_THINK,
    "output_config.effort": "the effort parameter|effort level",
    **dict.fromkeys(_EFFORT + _THINKING, _CANNOT_THINK),
}

_UNSUPPORTED = re.compile(
    r"unsupported|unknown|unrecogni[sz]ed|unexpected|extra.(forbidden|input)|not (\w+ )?(support|allow|permit|enabled)"
    r"|deprecated|cannot both|only \S+ is allowed|must be one of|invalid (think|reasoning) value"
    r"|may only be set|must be unset"
)
_MISSING = re.compile(r"missing|must be passed back")
_STALE_ECHO = re.compile(r"signature|thinking|encrypted.content|item .{0,100}(not found|required)")
_NO_SYSTEM_ROLE = re.compile(r"(system (role|messages?)|developer instruction).{0,30} not |not support 'system'")
_TEXT_RESULTS_ONLY = re.compile(r"output of tool call|function_call_output|invalid type for 'input'")
_TOO_MANY_IMAGES = re.compile(
    r"too many images|number of images|image count|(at most|up to|maximum of|more than) \d+ image"
    r"|only (supports?|allows?) (one|a single|1) image|(only (one|1)|multiple) image"
)
_IMAGE_LIMIT = re.compile(
    r"(?:at most|up to|more than|limit(?: of| is)?|max(?:imum)?(?: [a-z]+){0,3}|>)\W{1,3}([1-9]\d?)\b"
)
_LONG_DESCRIPTION = re.compile(r"description\W+string too long|too long\W+(tools|functions)\W\S+description")
_LENGTH_LIMIT = re.compile(r"maximum length (\d{2,6})")
_USUAL_DESCRIPTION_CHARS = 1024  # Azure's limit, which its older versions do not name
_ORDER_OF_ROLES = re.compile(r"after role 'tool'|roles must alternate")
# Refusals that llama.cpp and Ollama give status 500, and OpenRouter 404.
DISGUISED_REFUSAL = re.compile(
    rf"image input is not supported|that support image input|{_ORDER_OF_ROLES.pattern}|{_TOO_MANY_IMAGES.pattern}",
    re.IGNORECASE,
)
_OUTPUT_TOO_HIGH = re.compile(
    r"max_(completion_)?tokens\W+(\d+ >|(or \S+ )?is too large|must be (at most|less))|range of max_tokens",
    re.IGNORECASE,
)
_ABOUT_A_FORMAT = re.compile(r"json.?(mode|schema|object)|response.?(format|mime)|grammar")
_ABOUT_IMAGES = re.compile(r"image|payload size")

# Refusing one of these says something about the model. Other refusals may be due to one chat's history.
_PARAMETERS = frozenset({"stream_options", "include", *_CACHING, *_TUNING, *_HINTS})
_REMEMBERED_SECONDS = 3600  # servers get upgraded
_lessons: dict[str, tuple[float, Quirks]] = {}


class QuirkMemory:
    """What one config's server refused lately, so that each round need not find out again."""

    def __init__(self, llm: LLMSnapshot, has_tools: bool, options: ClientOptions = NO_OPTIONS) -> None:
        # Some models refuse a parameter only beside tools, or beside what a calling program asks for.
        beside = [has_tools, options.must_call, bool(options.response_format), sorted(options.sampling)]
        self._key = json.dumps(
            [llm.name, llm.provider, llm.base_url, llm.api, llm.model, llm.context_tokens, llm.parameters, beside]
        )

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
            takes_format_with_tools=learnt.takes_format_with_tools,
            max_images=learnt.max_images,
            max_description_chars=learnt.max_description_chars,
            cuts_silently=learnt.cuts_silently,
            context_tokens=learnt.context_tokens,
            most_tokens_read=learnt.most_tokens_read,
            # The lowest may have been for the sake of one long chat.
            default_output_tokens=max(learnt.default_output_tokens, _OUTPUT_TOKENS[1]),
        )

    def keep(self, accepted: Quirks) -> None:
        _lessons[self._key] = time.monotonic() + _REMEMBERED_SECONDS, accepted


def after_usage(quirks: Quirks, parameters: dict[str, Any], completion_tokens: int) -> Quirks:
    """A server that wrote past `max_completion_tokens` knows only the older name."""
    limit = parameters.get("max_completion_tokens")
    if isinstance(limit, int) and completion_tokens > limit > 0 and not quirks.renames:
        return replace(quirks, renames=ONLY_MAX_TOKENS)
    return quirks


def with_less_output(quirks: Quirks, said: str) -> Quirks:
    """After a refusal that is about the output limit, though it may speak of the context."""
    lower = [tokens for tokens in _OUTPUT_TOKENS if tokens < quirks.default_output_tokens]
    if lower and _OUTPUT_TOO_HIGH.search(said):
        return replace(quirks, default_output_tokens=lower[0])
    return quirks


def without_clients(quirks: Quirks, sampling: list[str], has_limit: bool, said: str) -> Quirks:
    """Without those of a program's values that a refusal names. A limit goes only if the model's own is lower."""
    named = {name for name in sampling if _names(said.lower(), name)}
    if has_limit and _OUTPUT_TOO_HIGH.search(said):
        named.add("max_tokens")
    return replace(quirks, refuses_of_client=quirks.refuses_of_client | named)


def corrected(quirks: Quirks, sent: set[str], has_calls: bool, said: str) -> Quirks | None:
    """Quirks under which a refused request with the fields `sent` may be accepted, if the refusal suggests any."""
    return next((guess for guess in _guesses(quirks, sent, has_calls, said.lower()) if guess != quirks), None)


def _guesses(quirks: Quirks, sent: set[str], has_calls: bool, said: str) -> Iterator[Quirks]:
    words = set(re.findall(r"\w+", said))
    if _LONG_DESCRIPTION.search(said):
        limit = _LENGTH_LIMIT.search(said)
        yield replace(quirks, max_description_chars=int(limit[1]) if limit else _USUAL_DESCRIPTION_CHARS)
        return  # the rest may be the description itself
    if _ORDER_OF_ROLES.search(said):  # first, as llama.cpp also quotes its template, which may hold any word
        yield replace(quirks, takes_user_after_tool=False)
    if _MISSING.search(said) and "reasoning_content" in words:
        yield replace(quirks, needs_reasoning=True)
    if _MISSING.search(said) and "thought_signature" in words:
        yield replace(quirks, needs_signature=True)
    if _UNSUPPORTED.search(said):
        for name in _OTHER_NAME.keys() & sent - set(quirks.renames.values()):
            if _names(said, name):
                yield replace(quirks, renames=quirks.renames | {name: _OTHER_NAME[name]})
    for name in _OPTIONAL:
        if name in sent and _names(said, name) and (name in _NEVER_NEEDED or _UNSUPPORTED.search(said)):
            yield replace(quirks, refuses=quirks.refuses | {name})
    if "tools" in sent and _ABOUT_A_FORMAT.search(said) and re.search("tool|function", said):
        yield replace(quirks, takes_format_with_tools=False)
    if _STALE_ECHO.search(said):
        yield replace(quirks, takes_echo=False)
    if _NO_SYSTEM_ROLE.search(said):
        yield replace(quirks, takes_system_role=False)
    yield from _guesses_about_images(quirks, said)
    if has_calls and "tools" not in sent:  # Bedrock takes past calls only beside tools
        yield replace(quirks, takes_past_calls=False)
    yield replace(quirks, takes_user_after_tool=False)  # a gateway may not pass on the cause
    if SUMMARY in sent and re.search(r"summary|reasoning|invalid (\w+ ){0,2}request|bad request", said):
        yield replace(quirks, refuses=quirks.refuses | {SUMMARY})


def _names(said: str, name: str) -> bool:
    spelling = re.sub(r"[._]", "[._ -]?", name)
    if name in ("thinking", "think"):  # as a plain word, it is also in refusals of signatures and of temperatures
        spelling = rf"(parameter|property|argument supplied|field|name)\W+{name}"
    return bool(re.search(rf"\b{spelling}\b|{_ALSO_CALLED.get(name, '(?!)')}", said))


def _guesses_about_images(quirks: Quirks, said: str) -> Iterator[Quirks]:
    if _TEXT_RESULTS_ONLY.search(said):  # LM Studio and older llama.cpp, on the Responses API
        yield replace(quirks, takes_images_in_results=False)
    if _TOO_MANY_IMAGES.search(said) and "at most 0" not in said:
        if limit := _IMAGE_LIMIT.search(re.sub(r"\b(one|a single) image", "at most 1 image", said)):
            yield replace(quirks, max_images=min(int(limit[1]), quirks.max_images))
        yield replace(quirks, max_images=max(quirks.max_images // 2, 1))
    if _ABOUT_IMAGES.search(said) and quirks.image_limit:
        yield replace(quirks, image_halvings=quirks.image_halvings + 1)
