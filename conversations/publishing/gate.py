"""Scripts decide whether a draft may be published."""

from collections.abc import Sequence

from django.db.models import F, Q
from django.utils.translation import gettext as _

from agents.models import Agent, AgentVersion
from agents.versions.changes import Gate
from agents.versions.state import Behaviour, digest
from conversations.publishing.models import Outcome, StoredScript


class ScriptGate(Gate):
    def guards(self, agent: Agent) -> bool:
        return StoredScript.objects.filter(agent=agent).exists()

    def objections(self, draft: AgentVersion) -> list[str]:
        scripts = list(StoredScript.objects.filter(agent=draft.agent_id))
        outcomes = verdicts(scripts, draft.behaviour)
        failed, not_run = _("“%s” fails on this draft."), _("“%s” has not been run on this draft.")
        return [
            (failed if script.pk in outcomes else not_run) % script
            for script in scripts
            if script.pk not in outcomes or outcomes[script.pk].has_failed
        ]


def verdicts(scripts: Sequence[StoredScript], behaviour: Behaviour) -> dict[int, Outcome]:
    """For each script that has one, the latest verdict on its present text and exactly this behaviour.

    One failed attempt is a verdict. A pass takes all the attempts of its run.
    """
    texts = {script.pk: script.text_digest for script in scripts}
    decided = Q(pass_count__lt=F("attempt_count")) | Q(attempt_count=F("run__repeat"))
    outcomes = Outcome.objects.filter(decided, script__in=list(texts), behaviour_digest=digest(behaviour))
    return {
        outcome.script_id: outcome
        for outcome in outcomes.select_related("run__user").defer("stored_attempts").order_by("pk")
        if outcome.script_digest == texts[outcome.script_id]
    }
