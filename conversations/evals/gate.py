"""Scripts decide whether a draft may be published."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import F, Q
from django.utils.translation import gettext as _

from agents.models import Agent, AgentVersion
from agents.versions.changes import Gate
from conversations.evals.models import Outcome, StoredScript
from conversations.evals.validity import Settings, Subject


class ScriptGate(Gate):
    def guards(self, agent: Agent) -> bool:
        return StoredScript.objects.filter(agent=agent).exists()

    def objections(self, draft: AgentVersion) -> list[str]:
        return objections_of(list(StoredScript.objects.filter(agent=draft.agent_id)), draft)


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    changed_since: list[str]  # the settings that are no longer those that were tested; any of them voids it


def objections_of(scripts: Sequence[StoredScript], draft: AgentVersion) -> list[str]:
    found, objections = verdicts(scripts, Subject(draft.behaviour)), []
    for script in scripts:
        verdict = found.get(script.pk)
        if not verdict:
            objections.append(_("“%s” has not been run on this draft.") % script)
        elif verdict.changed_since:
            names = {"script": script, "changed": ", ".join(verdict.changed_since)}
            objections.append(_("“%(script)s” has not been run since a change to %(changed)s.") % names)
        elif verdict.outcome.has_failed:
            objections.append(_("“%s” fails on this draft.") % script)
    return objections


def verdicts(scripts: Sequence[StoredScript], subject: Subject) -> dict[int, Verdict]:
    """For each script, the latest verdict on its present text and exactly this subject, else the latest void one.

    One failed attempt is a verdict. A pass takes all the attempts of its run.
    """
    texts, settings = {script.pk: script.text_digest for script in scripts}, Settings(subject, scripts)
    decided = Q(pass_count__lt=F("attempt_count")) | Q(attempt_count=F("run__repeat"))
    outcomes = Outcome.objects.filter(decided, script__in=list(texts), behaviour_digest=subject.digest)
    valid, void = {}, {}
    for outcome in outcomes.select_related("run__user").defer("stored_attempts").order_by("pk"):
        if outcome.script_digest != texts[outcome.script_id]:
            continue
        if changed := settings.changed_since(outcome.script_id, outcome.settings):
            void[outcome.script_id] = Verdict(outcome, changed)
        else:
            valid[outcome.script_id] = Verdict(outcome, [])
    return void | valid
