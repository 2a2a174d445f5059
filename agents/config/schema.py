"""The shape of a config file. Ranges and choices are the Django models' to check."""

import os
import re
from decimal import Decimal
from typing import Annotated, Any, Literal

from django.utils.translation import gettext as _
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, FiniteFloat, StringConstraints

from agents.models.rule import DEFAULT_EXPIRY_DAYS
from chatproject.core.yaml_files.reading import FreeForm
from chatproject.core.yaml_files.yaml_tree import Unquoted

_VARIABLE = re.compile(r"\$\$\{|\$\{([^{}]*)\}")


def _variable(match: re.Match[str]) -> str:
    if match[1] is None:
        return "${"
    name = match[1].strip()
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError(_("Write a variable as ${NAME}, or $${ for those two characters themselves."))
    if not os.environ.get(name):  # an empty one would wipe the stored secret
        raise ValueError(_("The environment variable %s is not set, or is empty.") % name)
    return os.environ[name]


def _expand(text: str) -> str:
    return _VARIABLE.sub(_variable, text)


def _as_list(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str) else value


def _as_names(value: Any) -> Any:
    """`one, two` is neither split nor taken for one name: it is refused for not being a list."""
    return value if isinstance(value, Unquoted) and "," in value else _as_list(value)


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Keyword = Annotated[Name, AfterValidator(str.lower)]
Policy = Annotated[Literal["ask", "allow", "off"], BeforeValidator(lambda value: str(value).strip().lower())]
Names = Annotated[list[Name], BeforeValidator(_as_names)]
Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
Price = Annotated[Decimal, Field(ge=0, lt=10**6), AfterValidator(Decimal.normalize)]  # trailing zeros are no precision
Expanded = Annotated[str, AfterValidator(_expand)]
Trimmed = Annotated[Expanded, AfterValidator(str.strip)]


class LLMEntry(BaseModel):
    name: Name
    provider: Keyword = "custom"
    api: Keyword | None = None
    base_url: Trimmed | None = None
    model: Name
    api_key: Trimmed | None = None
    is_default: bool = Field(False, alias="default")
    chat_api: bool = False
    vision: bool = False
    context_tokens: int | None = None
    timeout_seconds: FiniteFloat = 120
    parameters: dict[str, FreeForm] | None = None
    input_price: Price | None = None
    output_price: Price | None = None
    cached_input_price: Price | None = None
    cache_write_price: Price | None = None
    long_prompt_tokens: int | None = None
    long_input_price: Price | None = None
    long_output_price: Price | None = None
    long_cached_input_price: Price | None = None
    long_cache_write_price: Price | None = None
    fallback: Name | None = None
    is_active: bool | None = None


class Connection(BaseModel):
    command: Trimmed | None = None
    args: list[Expanded] | None = None
    env: dict[Name, Expanded | None] | None = None
    cwd: Trimmed | None = None
    module: Trimmed | None = None
    url: Trimmed | None = None
    headers: dict[Name, Trimmed | None] | None = None
    client_id: Trimmed | None = None
    client_secret: Trimmed | None = None
    scopes: Names | None = None
    departures: Names | None = None
    document: str | dict[str, FreeForm] | None = None  # somebody else's text, in which nothing is expanded
    base_url: Trimmed | None = None
    query: dict[Name, Trimmed | None] | None = None
    operations: Annotated[Names, Field(min_length=1)] | None = None


class RuleEntry(BaseModel):
    tool: Name
    when: Annotated[Text, AfterValidator(str.strip)] = ""
    approvers: Name
    expiry_days: FiniteFloat = DEFAULT_EXPIRY_DAYS


class ServiceEntry(BaseModel):
    name: Name
    description: Text = ""
    protocol: Keyword | None = None
    config: Connection
    oauth: bool = False
    key_hint: Text = ""
    approval: Keyword = "writes"
    timeout_seconds: FiniteFloat = 60
    sharing: Keyword = "per_user"
    tools: dict[Name, Policy] | None = None
    in_view: Names | None = None
    ask_each_time: Names | None = None
    rules: list[RuleEntry] | None = None
    is_active: bool | None = None


class EmbedderEntry(BaseModel):
    name: Name
    provider: Keyword = "custom"
    base_url: Trimmed | None = None
    model: Text = ""
    api_key: Trimmed | None = None
    query_prefix: Text = ""
    passage_prefix: Text = ""
    batch_size: int = 32
    searches_tools: bool = False


class KnowledgeEntry(BaseModel):
    name: Name
    description: Text = ""
    embedder: Name | None = None


class AgentEntry(BaseModel):
    slug: Name
    name: Name | None = None
    description: Text = ""
    system_prompt: Text = ""
    suggested_prompts: Annotated[list[Name], BeforeValidator(_as_list)] = []
    llm: Name
    mcp_services: Names = []
    tools: dict[Name, Annotated[Names, Field(min_length=1)]] | None = None
    knowledge: Names = []
    groups: Names = []
    everyone: bool | None = None
    max_rounds: int = 10
    hide_tools: bool = True
    standing_instructions: bool = True
    is_active: bool | None = None


class ConfigFile(BaseModel):
    llms: list[LLMEntry] | None = None
    mcp_services: list[ServiceEntry] | None = None
    embedders: list[EmbedderEntry] | None = None
    knowledge: list[KnowledgeEntry] | None = None
    agents: list[AgentEntry] | None = None
