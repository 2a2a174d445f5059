"""Known providers, and how each departs from OpenAI's wire format."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

LOCAL = "local"
# Gemini takes this in place of a signature, for calls that it did not make itself.
GEMINI_STAND_IN_SIGNATURE = "skip_thought_signature_validator"


@dataclass(frozen=True, kw_only=True)
class Quirks:
    """A preset gives the first guess, and refusals.py corrects it from what the server answers."""

    key_header: str = ""  # takes the key in place of `Authorization: Bearer`
    refuses: frozenset[str] = frozenset()  # optional fields to leave out
    renames: dict[str, str] = field(default_factory=dict)  # parameters that go by another name
    needs_reasoning: bool = False  # past calls must carry reasoning_content, whoever made them
    needs_signature: bool = False  # past calls must carry Gemini's thought signature
    quota_is_a_rate: bool = False  # `insufficient_quota` means tokens per minute, and passes
    takes_echo: bool = True
    takes_system_role: bool = True
    takes_past_calls: bool = True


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
        quirks=Quirks(renames={"max_tokens": "max_completion_tokens"}),
    ),
    "azure": Preset(
        "Azure OpenAI",
        path="/openai/v1",
        domains=("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
        quirks=Quirks(key_header="api-key"),
    ),
    "anthropic": Preset("Anthropic", "https://api.anthropic.com/v1", domains=("api.anthropic.com",)),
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
        quirks=Quirks(refuses=frozenset({"stream_options"}), renames={"max_completion_tokens": "max_tokens"}),
    ),
    "openrouter": Preset("OpenRouter", "https://openrouter.ai/api/v1", domains=("openrouter.ai",)),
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
