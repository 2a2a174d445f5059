"""What a result rests on. It counts only while all of that is as it was."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from django.utils.translation import gettext_lazy as _

from agents.models import LLMConfig, Rule
from agents.models.behaviour import Behaviour, Ref, digest
from agents.versions.settings import Hashes, hash_of_llm, settings_of, what_changed
from conversations.evals.models import ScriptAttachment, StoredScript, attached_name

NAMED_BY_SCRIPTS = {"judge": _("the judge “%s”"), "file": _("the file “%s”"), "rules": _("the rules for “%s”")}
GONE = "gone"


@dataclass(frozen=True)
class Subject:
    """What is put to the test: a version, on its own LLM config or on another."""

    version: Behaviour
    other_llm: LLMConfig | None = None

    @property
    def behaviour(self) -> Behaviour:
        if not self.other_llm:
            return self.version
        return replace(self.version, llm=Ref(self.other_llm.pk, self.other_llm.name))

    @property
    def digest(self) -> str:
        """On another LLM config it is that of no version, so such a result can never let a draft through."""
        return digest(["on another LLM config", self.behaviour] if self.other_llm else self.behaviour)


class Settings:
    """The hashes, as of now, of all that these scripts' results on a subject can rest on."""

    def __init__(self, subject: Subject, scripts: Sequence[StoredScript]) -> None:
        self._behaviour, self._scripts = subject.behaviour, scripts
        self._of_agent = settings_of(self._behaviour)

    def of(self, stored: StoredScript) -> Hashes:
        """What a result of this script stores."""
        script = stored.script
        keys = [f"judge:{script.judge}"] if script.judge else []
        for turn in script.turns:
            keys += [f"file:{attached_name(name)}" for name in turn.attach]
            keys += [f"rules:{call.tool}" for call in turn.expect.held]
        return self._of_agent | {key: self._now(stored.pk, key) for key in keys}

    def changed_since(self, script_id: int, before: Hashes) -> list[str]:
        changed = what_changed(self._behaviour, before, self._of_agent)
        for key, value in before.items():
            kind, _colon, name = key.partition(":")
            if kind in NAMED_BY_SCRIPTS and value != self._now(script_id, key):
                changed.append(NAMED_BY_SCRIPTS[kind] % name)
        return changed

    def _now(self, script_id: int, key: str) -> str:
        kind, _colon, name = key.partition(":")
        if kind == "judge":
            return self._judges.get(name, GONE)
        if kind == "file":
            return self._files.get((script_id, name), GONE)
        return digest([rule for rule in self._rules if rule[0] == name])

    @cached_property
    def _judges(self) -> Hashes:
        return {llm.name: hash_of_llm(llm) for llm in LLMConfig.objects.all()}

    @cached_property
    def _files(self) -> dict[tuple[int, str], str]:
        files = ScriptAttachment.objects.filter(script__in=self._scripts).values_list("script", "name", "digest")
        return {(script_id, name): each for script_id, name, each in files}

    @cached_property
    def _rules(self) -> list[tuple[object, ...]]:
        rules = Rule.objects.filter(service__in=[choice.service.id for choice in self._behaviour.mcp_services])
        return list(rules.order_by("service", "when", "approvers").values_list("tool", "service", "when", "approvers"))
