"""Creates or updates, by name, what a config file describes."""

import difflib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from django.contrib.auth.models import Group
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import models, transaction
from django.utils.translation import gettext as _
from pydantic import BaseModel

from agents.config.schema import (
    AgentEntry,
    EmbedderEntry,
    KnowledgeEntry,
    LLMEntry,
    RuleEntry,
    ServiceEntry,
)
from agents.config.secrets import merge_secrets, restore_destination, restore_parameters, restore_url
from agents.config.sections import SECTIONS, Section, whole_file
from agents.llm.presets import PRESETS
from agents.models import Agent, AgentVersion, Embedder, KnowledgeBase, LLMConfig, MCPService, Rule, Tool
from agents.models.behaviour import Access, Behaviour
from agents.models.knowledge import MANUAL, MANUAL_BASE
from agents.models.tool import INSTRUCTIONS, NOT_CALLABLE
from agents.problems import problems_before_a_change, problems_since
from agents.rules.faults import check_condition
from agents.tool_kinds import implied_protocol
from agents.versions import changes
from agents.versions.rows import VersionError
from chatproject.core.masking import MASK, SECRET_MAPS
from chatproject.core.updates import announced_insert, announced_update
from chatproject.core.yaml_files.reading import Document, DocumentError
from chatproject.core.yaml_files.yaml_tree import KeyPath

M = TypeVar("M", bound=models.Model)
AUTHOR = changes.Author(AgentVersion.Origin.CONFIG)


@dataclass
class Report:
    loaded: list[models.Model] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def load_config(path: str | Path, override_reason: str = "", dry_run: bool = False) -> Report:
    """All or nothing. With a reason, agents are published whatever their scripts say. Raises DocumentError."""
    document = Document.read(path)
    config = document.validate(whole_file())
    loader = _Loader(document, override_reason)
    with transaction.atomic():
        earlier_problems = problems_before_a_change()
        loader.each("llms", config.llms or [], "name", loader.llm)
        loader.each("llms", config.llms or [], "name", loader.fallback)  # a fallback may come later in the file
        loader.each("mcp_services", config.mcp_services or [], "name", loader.service)
        loader.each("embedders", config.embedders or [], "name", loader.embedder)
        loader.each("knowledge", config.knowledge or [], "name", loader.knowledge)
        loader.each("agents", config.agents or [], "slug", loader.agent)
        for name, section in SECTIONS.items():
            loader.each(name, getattr(config, name) or [], "name", partial(loader.of_section, section))
        loader.report.warnings += map(str, problems_since(earlier_problems))
        transaction.set_rollback(dry_run)
    return loader.report


class _Loader:
    def __init__(self, document: Document, override_reason: str) -> None:
        self.document, self.override_reason = document, override_reason
        self.report = Report()
        self.entry_path: KeyPath = ()
        self.default_llm = ""
        self.tools: dict[MCPService, dict[str, Tool]] = {}  # read once, since a file may name thousands
        self.named: Callable[..., Any] = cache(_named)  # for agents, since all that they name is loaded before them
        self.group_named = cache(group_named)

    def each(self, section: str, entries: Sequence[BaseModel], key: str, load: Callable[[Any], None]) -> None:
        seen = set()
        for index, entry in enumerate(entries):
            self.entry_path = (section, index)
            if (name := getattr(entry, key)) in seen:
                raise DocumentError(self.describe(key, _("“%s” is in this list twice.") % name))
            seen.add(name)
            try:
                load(entry)
            except ValidationError as error:
                problems = error.message_dict.items()
                raise DocumentError("\n".join(self.describe(key, " ".join(why)) for key, why in problems)) from None

    def describe(self, key: str, cause: str) -> str:
        return self.document.describe(self.entry_path if key == NON_FIELD_ERRORS else (*self.entry_path, key), cause)

    def warn(self, key: str, cause: str) -> None:
        self.report.warnings.append(self.describe(key, cause))

    def save(self, instance: models.Model) -> None:
        _validate(instance)
        instance.save()
        self.report.loaded.append(instance)

    def of_section(self, section: Section, entry: BaseModel) -> None:
        self.report.loaded.append(section.load(entry, self.warn))

    def llm(self, entry: LLMEntry) -> None:
        llm = LLMConfig.objects.filter(name=entry.name).first() or LLMConfig()
        stored_url, stored_parameters = llm.base_url, llm.parameters
        if not llm.pk or llm.provider != entry.provider:  # otherwise it keeps the API that it has
            llm.api = PRESETS.get(entry.provider, PRESETS["custom"]).api
        _assign(llm, entry, but={"base_url", "api_key", "fallback"})
        llm.context_tokens, llm.parameters, llm.fallback = entry.context_tokens, entry.parameters or {}, None
        with _blaming("base_url"):
            llm.base_url = restore_url(entry.base_url or "", stored_url)
        if entry.is_default:
            self.take_default(entry.name)
        self.take_api_key(llm, entry.api_key, stored_url)
        with _blaming("parameters"):
            llm.parameters = restore_parameters(llm.parameters, stored_parameters if llm.base_url == stored_url else {})
        self.save(llm)

    def take_api_key(self, row: LLMConfig | Embedder, given: str | None, stored_url: str) -> None:
        """A key that the file leaves out is kept, for as long as the URL is."""
        key_left_out = given in (None, MASK)
        if not key_left_out:
            row.api_key = given
        _validate(row)  # which also brings the URL to the form that is stored
        if key_left_out and row.api_key and row.base_url != stored_url:
            row.api_key = ""
            self.warn("api_key", _("The URL changed, so the stored API key was dropped. Enter it again."))

    def take_default(self, name: str) -> None:
        if self.default_llm:
            raise ValidationError({"default": _("“%s” is already the default.") % self.default_llm})
        self.default_llm = name

    def fallback(self, entry: LLMEntry) -> None:
        if entry.fallback:
            llm = LLMConfig.objects.get(name=entry.name)
            llm.fallback = _named(LLMConfig, entry.fallback, "fallback")
            _validate(llm)
            llm.save()

    def service(self, entry: ServiceEntry) -> None:
        service = MCPService.objects.filter(name=entry.name).first() or MCPService()
        stored, stored_protocol = service.config, service.protocol
        _assign(service, entry, but={"config", "tools", "in_view", "ask_each_time", "rules"})
        given = entry.config.model_dump(exclude_none=True)
        service.protocol = entry.protocol or implied_protocol(given)
        for key in given.keys() & SECRET_MAPS:
            given[key] = {name: MASK if value is None else value for name, value in given[key].items()}
        with _blaming("config"):
            merged = merge_secrets(restore_destination(given, stored), service.protocol, stored, stored_protocol)
        if merged.missing and stored:
            self.warn("config", merged.dropped_warning)
        elif merged.missing:
            self.warn("config", _("These secrets have no value yet: %s.") % ", ".join(merged.missing))
        service.config = merged.config
        self.save(service)
        for warning in service.save_warnings:
            self.warn("config", warning)
        if entry.tools is not None:
            self.policies(service, entry.tools)
        self.tick_tools(service, "in_view", entry.in_view)
        self.tick_tools(service, "ask_each_time", entry.ask_each_time)
        if entry.rules is not None:
            self.rules(service, entry.rules)

    def policies(self, service: MCPService, policies: Mapping[str, str]) -> None:
        announced_update(service.tools.exclude(name__in=policies), policy="")
        for name, policy in policies.items():
            if name in NOT_CALLABLE and policy == Tool.Policy.ASK:
                raise ValidationError({"tools": _("Nobody is asked about “%s”. Choose allow or off.") % name})
        for tool in self.named_tools(service, policies, policies=policies):
            if tool.policy != policies[tool.name]:
                tool.policy = policies[tool.name]
                tool.save(update_fields=["policy"])

    def rules(self, service: MCPService, entries: list[RuleEntry]) -> None:
        """They take the place of the service's own. A file that does not speak of rules leaves those as they are."""
        service_path, unmatched = self.entry_path, list(service.rules.all())
        for index, entry in enumerate(entries):
            self.entry_path = (*service_path, "rules", index)  # an error leaves it there
            alike = (rule for rule in unmatched if (rule.tool, rule.approvers_name) == (entry.tool, entry.approvers))
            rule = next(alike, None) or Rule(service=service)
            unmatched = [each for each in unmatched if each is not rule]
            _assign(rule, entry, but={"approvers"})
            with _blaming("approvers"):
                rule.approvers = self.group_named(entry.approvers)
            rule.full_clean(exclude={"service_name", "approvers_name", "connections", "servers"})
            with _blaming("when"):
                check_condition(rule.when)
            rule.save()
        self.entry_path = service_path
        for rule in unmatched:
            names = {"tool": rule.tool, "group": rule.approvers_name}
            self.warn("rules", _("The rule that has “%(group)s” approve “%(tool)s” is removed.") % names)
            rule.delete()

    def tick_tools(self, service: MCPService, box: str, names: list[str] | None) -> None:
        """Set a flag on these tools and clear it on the others, unless the file leaves its key out."""
        if names is None:
            return
        ticked = {tool.pk for tool in self.named_tools(service, names, box)}
        for tool in self.tools_of(service).values():
            if getattr(tool, box) != (tool.pk in ticked):
                setattr(tool, box, tool.pk in ticked)
                tool.save(update_fields=[box])

    def named_tools(
        self, service: MCPService, names: Collection[str], key: str = "tools", policies: Mapping[str, str] = {}
    ) -> list[Tool]:
        """A file may name tools before their server was ever reached. The rows wait for it."""
        known, new = self.tools_of(service), []
        for name in names:
            if name not in known:
                known[name] = Tool(service=service, name=name, policy=policies.get(name, ""), is_listed=False)
                new.append(known[name])
                with _blaming(key):
                    known[name].clean_fields(exclude={"service", "definition", "pending_definition"})
            if service.pinned_at and not known[name].is_listed:
                self.warn(key, _("“%(service)s” lists no tool “%(name)s”.") % {"service": service, "name": name})
        if new:
            announced_insert(Tool, new)
        return [known[name] for name in names]

    def tools_of(self, service: MCPService) -> dict[str, Tool]:
        if service not in self.tools:
            self.tools[service] = {tool.name: tool for tool in service.tools.all()}
        return self.tools[service]

    def embedder(self, entry: EmbedderEntry) -> None:
        embedder = Embedder.objects.filter(name=entry.name).first() or Embedder()
        stored_url = embedder.base_url
        _assign(embedder, entry, but={"base_url", "api_key"})
        with _blaming("base_url"):
            embedder.base_url = restore_url(entry.base_url or "", stored_url)
        self.take_api_key(embedder, entry.api_key, stored_url)
        self.save(embedder)

    def knowledge(self, entry: KnowledgeEntry) -> None:
        base = KnowledgeBase.objects.filter(name=entry.name).first() or KnowledgeBase()
        if not base.pk and entry.name == MANUAL_BASE:  # as in the dump of a starter installation
            base.folder = MANUAL
        _assign(base, entry, but={"embedder"})
        base.embedder = _named(Embedder, entry.embedder, "embedder") if entry.embedder else None
        self.save(base)

    def agent(self, entry: AgentEntry) -> None:
        agent = changes.locked(slug=entry.slug) or Agent()
        was_closed = agent.pk and not agent.everyone
        behaviour, access = self.wanted(copy(agent) if agent.pk else agent, entry)
        if not agent.pk:
            changes.publish(agent, AUTHOR, behaviour, access)
        else:
            try:
                remarks = update_agent(agent, behaviour, access, self.override_reason)
            except VersionError as error:
                raise ValidationError({NON_FIELD_ERRORS: str(error)}) from None
            for remark in remarks:
                self.warn(NON_FIELD_ERRORS, remark)
        if was_closed and agent.everyone:
            self.warn("groups", _("“%s” is now open to everyone.") % entry.slug)
        self.report.loaded.append(agent)

    def wanted(self, agent: Agent, entry: AgentEntry) -> tuple[Behaviour, Access]:
        """Writes the entry on `agent`, without saving it."""
        _assign(agent, entry, but={"llm", "mcp_services", "tools", "knowledge", "groups"})
        agent.name = entry.name or entry.slug
        agent.llm = self.named(LLMConfig, entry.llm, "llm")
        agent.everyone = not entry.groups if entry.everyone is None else entry.everyone
        _validate(agent)
        services = {name: self.named(MCPService, name, "mcp_services") for name in entry.mcp_services}
        tools = self.chosen_tools(agent, entry.tools, services)
        knowledge = [self.named(KnowledgeBase, name, "knowledge") for name in entry.knowledge]
        with _blaming("groups"):
            groups = [self.group_named(name) for name in entry.groups]
        return Behaviour.of(agent, services.values(), tools, knowledge), Access.of(agent, groups)

    def chosen_tools(
        self, agent: Agent, chosen: dict[str, list[str]] | None, services: dict[str, MCPService]
    ) -> list[Tool]:
        if chosen is None:
            return list(agent.tools.all()) if agent.pk else []
        if strangers := chosen.keys() - services.keys():
            raise ValidationError({"tools": _("“%s” is not one of this agent’s mcp_services.") % min(strangers)})
        if any(INSTRUCTIONS in names for names in chosen.values()):
            raise ValidationError({"tools": _("A service’s instructions go with its tools, and cannot be chosen.")})
        return [tool for service, names in chosen.items() for tool in self.named_tools(services[service], names)]


def group_named(name: str) -> Group:
    """Created if missing. Raises ValidationError."""
    Group(name=name).clean_fields()
    return Group.objects.get_or_create(name=name)[0]


def _assign(instance: models.Model, entry: BaseModel, but: set[str]) -> None:
    for name, value in entry:
        if name not in but and value is not None:
            setattr(instance, name, value)


def _validate(instance: models.Model) -> None:
    for option in instance._meta.fields:
        choices = [value for value, _label in option.flatchoices]
        if choices and getattr(instance, option.name) not in choices:  # Django's message names none of them
            raise ValidationError({option.name: _("Choose one of: %s.") % ", ".join(choices)})
    instance.full_clean()


def _named(model: type[M], name: str, key: str) -> M:
    if found := model._default_manager.filter(name=name).first():
        return found
    cause = _("There is no %(kind)s “%(name)s”.") % {"kind": model._meta.verbose_name, "name": name}
    if close := difflib.get_close_matches(name, model._default_manager.values_list("name", flat=True), n=1):
        cause += " " + _("Did you mean “%s”?") % close[0]
    raise ValidationError({key: cause})


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise ValidationError({key: error.messages}) from None


def update_agent(agent: Agent, behaviour: Behaviour, access: Access, override_reason: str) -> list[str]:
    """Returns what whoever loads the file should be told. Raises VersionError."""
    earlier = agent.open_draft()
    behaves_the_same = behaviour == Behaviour.published(agent)
    if behaves_the_same or not changes.is_guarded(agent):
        if not behaves_the_same or access != Access.published(agent):
            changes.publish(agent, AUTHOR, behaviour, access)
        if earlier and (earlier.origin == AUTHOR.origin or earlier.behaviour == behaviour):
            changes.discard_draft(agent, AUTHOR)
        return []
    draft = changes.save_draft(agent, AUTHOR, behaviour)
    assert draft
    remarks = []
    if earlier and earlier != draft and earlier.author:
        remarks.append(_("This replaces a draft by %s, which stays in the agent's history.") % earlier.author)
    if override_reason or (draft == earlier and not changes.objections(draft)):
        changes.publish_draft(agent, AUTHOR, draft, override_reason, access)
        return remarks
    cause = _(
        "“%(slug)s” has scripts, so the change is saved as a draft and is not published. Test it with "
        "`chat --scripts-of %(slug)s --draft` and load this file again, or pass --override with a reason."
    )
    remarks.append(cause % {"slug": agent.slug})
    if changes.publish_restrictions(agent, AUTHOR, access):
        remarks.append(_("It is opened to more people only when this file is loaded and published."))
    return remarks
