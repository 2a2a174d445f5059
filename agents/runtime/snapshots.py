"""Frozen copies of what staff configure. A turn runs on these, so an edit never changes it halfway."""

from dataclasses import dataclass, field
from typing import Any, Literal

from agents.placeholders import names_a_user
from agents.runtime.client_options import NO_OPTIONS, ClientOptions
from agents.runtime.prices import Prices


@dataclass(frozen=True, kw_only=True)
class LLMSnapshot:
    name: str
    model: str
    base_url: str = field(repr=False)
    api_key: str = field(default="", repr=False)
    provider: str = "custom"
    api: str = "chat"
    vision: bool = False
    context_tokens: int | None = None
    local_context_tokens: int | None = None  # one process serves all local configs, so it has the largest context
    timeout_seconds: float = 120
    parameters: dict[str, Any] = field(default_factory=dict)
    prices: Prices = field(default_factory=Prices)
    long_prompt_tokens: int | None = None  # past this, the whole request has the next prices
    long_prices: Prices = field(default_factory=Prices)
    fallback: "LLMSnapshot | None" = None
    is_failing: bool = field(default=False, compare=False)  # staff are being told so

    @property
    def with_fallbacks(self) -> list["LLMSnapshot"]:
        return [self, *self.fallback.with_fallbacks] if self.fallback else [self]

    @property
    def any_vision(self) -> bool:
        """Whether this model or one of its fallbacks sees images."""
        return any(llm.vision for llm in self.with_fallbacks)

    @property
    def has_prices(self) -> bool:
        return self.prices.input_price is not None and self.prices.output_price is not None

    def prices_for(self, prompt_tokens: int) -> Prices:
        is_long = self.long_prompt_tokens is not None and prompt_tokens > self.long_prompt_tokens
        return self.long_prices if is_long else self.prices


@dataclass(frozen=True, kw_only=True)
class ServiceSnapshot:
    id: int
    name: str
    description: str = ""
    protocol: str
    config: dict[str, Any] = field(repr=False)
    oauth: bool = False
    approval: str = "writes"
    timeout_seconds: float = 60
    sharing: str = "per_user"
    only_tools: frozenset[str] = frozenset()  # empty means all
    folder_name: str
    # Set when the placeholders in `config` are filled for a caller, as they are before a source gets the service.
    template: dict[str, Any] | None = field(default=None, repr=False)
    personal_key: str = field(default="", repr=False)
    filled_for: int | None = None

    @property
    def stored_config(self) -> dict[str, Any]:
        return self.config if self.template is None else self.template

    @property
    def is_personal(self) -> bool:
        """Whether the service knows who is asking. Then users share no connection, and may be shown other tools."""
        return self.oauth or names_a_user(self.stored_config)


@dataclass(frozen=True, kw_only=True)
class KnowledgeSnapshot:
    """Which base to search. Its files are not frozen: a deleted one is gone at once."""

    id: int
    name: str
    description: str = ""


@dataclass(frozen=True, kw_only=True)
class AgentSnapshot:
    llm: LLMSnapshot
    system_prompt: str = ""
    client_prompt: str = ""  # from an API client. A turn adds it to the system prompt, and fills no placeholder in it
    standing_instructions: bool = False  # whether it takes them
    user_instructions: str = field(default="", repr=False)  # those of the user, once a turn has put them in
    client_options: ClientOptions = NO_OPTIONS
    services: tuple[ServiceSnapshot, ...] = ()
    knowledge: tuple[KnowledgeSnapshot, ...] = ()
    max_rounds: int = 0
    hide_tools: bool = True
    version: int | Literal["draft"] | None = None
    slug: str = ""
