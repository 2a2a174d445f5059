"""What a version holds. It is a stored format: give a new field a default, and rename nothing without a migration."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import TYPE_CHECKING, Any

from django.contrib.auth.models import Group

if TYPE_CHECKING:
    from agents.models import Agent, KnowledgeBase, MCPService, Tool


@dataclass(frozen=True, order=True)
class Ref:
    """Another row. Renaming that row changes no agent, so the name is only for people to read."""

    id: int
    name: str = field(compare=False)


@dataclass(frozen=True, order=True)
class ServiceChoice:
    service: Ref
    tools: tuple[str, ...]  # empty means all


@dataclass(frozen=True, kw_only=True)
class Behaviour:
    """What an agent is and does: the part that is drafted, tested and rolled back."""

    name: str
    description: str
    llm: Ref
    system_prompt: str
    suggested_prompts: tuple[str, ...]
    mcp_services: tuple[ServiceChoice, ...]
    knowledge: tuple[Ref, ...] = ()
    max_rounds: int
    hide_tools: bool = True
    standing_instructions: bool = True

    @classmethod
    def of(
        cls,
        agent: "Agent",
        services: Iterable["MCPService"],
        tools: Iterable["Tool"],
        knowledge: Iterable["KnowledgeBase"],
    ) -> "Behaviour":
        chosen = sorted({(tool.service_id, tool.name) for tool in tools})
        choices = (
            ServiceChoice(Ref(each.pk, each.name), tuple(name for pk, name in chosen if pk == each.pk))
            for each in services
        )
        return cls(
            name=agent.name,
            description=agent.description,
            llm=Ref(agent.llm.pk, agent.llm.name),
            system_prompt=agent.system_prompt,
            suggested_prompts=tuple(agent.suggested_prompts),
            mcp_services=tuple(sorted(choices)),
            knowledge=tuple(sorted({Ref(base.pk, base.name) for base in knowledge})),
            max_rounds=agent.max_rounds,
            hide_tools=agent.hide_tools,
            standing_instructions=agent.standing_instructions,
        )

    @classmethod
    def published(cls, agent: "Agent") -> "Behaviour":
        return cls.of(agent, agent.mcp_services.all(), agent.tools.all(), agent.knowledge.all())


@dataclass(frozen=True)
class Audience:
    everyone: bool
    groups: tuple[Ref, ...]

    def within(self, other: "Audience") -> "Audience":
        """Those of this audience who are also in the other."""
        if other.everyone:
            return self
        return other if self.everyone else Audience(False, tuple(each for each in self.groups if each in other.groups))


@dataclass(frozen=True, kw_only=True)
class Access:
    """Who reaches an agent, and under which name. It is never drafted and never rolled back."""

    slug: str
    is_active: bool
    audience: Audience

    @classmethod
    def of(cls, agent: "Agent", groups: Iterable[Group]) -> "Access":
        audience = Audience(agent.everyone, tuple(sorted({Ref(group.pk, group.name) for group in groups})))
        return cls(slug=agent.slug, is_active=agent.is_active, audience=audience)

    @classmethod
    def published(cls, agent: "Agent") -> "Access":
        return cls.of(agent, agent.groups.all())

    def no_wider_than(self, other: "Access") -> "Access":
        audience = self.audience.within(other.audience)
        return replace(self, is_active=self.is_active and other.is_active, audience=audience)


def digest(value: object) -> str:
    """Of canonical JSON. Script results store it, so a field that has its default must not change it."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), default=_as_json)
    return hashlib.sha256(text.encode()).hexdigest()


def _as_json(value: Any) -> Any:
    if not is_dataclass(value):
        return str(value)
    compared = (each for each in fields(value) if each.compare)
    return {each.name: getattr(value, each.name) for each in compared if getattr(value, each.name) != each.default}
