"""What a version relies on and does not hold: the settings of its LLM config, services, tools and knowledge bases.

Script results store these hashes. A field counts only once it differs from its default, so adding one voids none.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from agents.models.behaviour import Behaviour, digest
from agents.models.tool import INSTRUCTIONS, PROMPTS
from agents.versions.rows import Rows, VersionError

# These change no reply. Any other field that staff can edit is taken to.
NEUTRAL_FIELDS = {"id", "name", "api_key", "is_default", "chat_api", "key_hint", "long_prompt_tokens"}
TOOLS = "tools:"

Hashes = dict[str, str]


def settings_of(behaviour: Behaviour) -> Hashes:
    """Empty if a row that it names is gone."""
    try:
        rows = Rows.of(behaviour)
    except VersionError:
        return {}
    found = hashes(rows.llm, rows.services, {choice.service.id: choice.tools for choice in behaviour.mcp_services})
    # A base's files do not count, or each sync would stand in the way of publishing.
    return found | {f"knowledge:{base.pk}": _hash(_values(base)) for base in rows.knowledge}


def hashes(llm: Any, services: Iterable[Any], chosen_tools: Mapping[int, Collection[str]]) -> Hashes:
    """A migration passes rows too, so this uses only their fields."""
    found = {"llm": _hash([_values(each) for each in _with_fallbacks(llm)])}
    for service in services:
        found[f"service:{service.pk}"] = _hash(_values(service))
        accepted = [tool for tool in service.tools.order_by() if tool.definition]
        if accepted and service.is_active:
            found[f"{TOOLS}{service.pk}"] = _hash(_offered(accepted, chosen_tools[service.pk]))
    return found


def hash_of_llm(llm: Any) -> str:
    """For one that is used without its fallback."""
    return _hash({name: value for name, value in _values(llm).items() if name != "fallback"})


def after_use(before: Hashes, now: Hashes) -> Hashes:
    """What a run that began with `before` has tested. Of a part that changed under it, it tested neither state.

    A service's first listing is no such change, since the run's own connection brings it.
    """
    first_listings = {key: value for key, value in now.items() if key.startswith(TOOLS) and key not in before}
    return {key: value if now.get(key) == value else "" for key, value in before.items()} | first_listings


def what_changed(behaviour: Behaviour, before: Hashes, now: Hashes) -> list[str]:
    names = {"llm": _("the LLM config “%s”") % behaviour.llm.name}
    for choice in behaviour.mcp_services:
        names[f"service:{choice.service.id}"] = _("the MCP service “%s”") % choice.service.name
        names[f"{TOOLS}{choice.service.id}"] = _("the tools of “%s”") % choice.service.name
    for base in behaviour.knowledge:
        names[f"knowledge:{base.id}"] = _("the knowledge base “%s”") % base.name
    return [name for key, name in names.items() if before.get(key) != now.get(key)]


def _with_fallbacks(llm: Any) -> list[Any]:
    chain = [llm]
    while chain[-1].fallback and chain[-1].fallback not in chain:
        chain.append(chain[-1].fallback)
    return chain


def _values(row: Any) -> dict[str, Any]:
    values = {}
    for field in row._meta.concrete_fields:
        is_neutral = field.name in NEUTRAL_FIELDS or field.name.endswith("_price") or not field.editable
        if not is_neutral and field.value_from_object(row) != field.get_default():
            values[field.name] = field.value_from_object(row)
    return values


def _offered(tools: list[Any], chosen: Collection[str]) -> dict[str, Any]:
    return {
        tool.name: [_unmarked(tool.definition), tool.policy, tool.pending_definition is not None, *_marks(tool)]
        for tool in tools
        if tool.is_listed and tool.policy != "off" and _reaches_the_model(tool.name, chosen)
    }


def _marks(tool: Any) -> list[str]:
    return ["in_view"] if getattr(tool, "in_view", False) else []  # an early migration's rows lack it


def _reaches_the_model(name: str, chosen: Collection[str]) -> bool:
    return name != PROMPTS and (not chosen or name in chosen or name == INSTRUCTIONS)


def _unmarked(definition: dict[str, Any]) -> dict[str, Any]:
    """A tool that 0.1.0 pinned gains `closed_world` at its next listing, which must void nothing."""
    return {key: value for key, value in definition.items() if key != "closed_world"}


def _hash(value: Any) -> str:
    """Keyed, since addresses and headers are secret."""
    return salted_hmac("agents.versions.settings", digest(value), algorithm="sha256").hexdigest()
