"""What a script names outside itself: its judge, its group and its files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from django.contrib.auth.models import Group
from django.core.files import File
from django.utils.translation import gettext as _

from agents.llm.local.files import STARTER, model_name
from agents.llm.presets import LOCAL
from agents.models import LLMConfig
from agents.runtime.snapshots import LLMSnapshot
from agents.versions.snapshots import llm_snapshot
from chatproject.core.refusals import NotFound, Refusal
from chatproject.core.yaml_files.reading import MAX_PROBLEMS_SHOWN, Document, DocumentError
from conversations.evals.scripts.format import Script

ReadFile = Callable[[], File]  # raises Refusal
FindFile = Callable[[str], ReadFile]  # for a name under `attach`; raises Refusal


@dataclass(frozen=True)
class Needs:
    judge: LLMSnapshot | None = None
    group: Group | None = None
    files: Mapping[str, ReadFile] = field(default_factory=dict)


def needs_of(document: Document, script: Script, find_file: FindFile) -> Needs:
    """Raises DocumentError, which names each that is missing."""
    problems, judge, group, files = [], None, None, {}
    if script.judge:
        try:
            judge = _judge_named(script.judge)
        except Refusal as refusal:
            problems.append(document.describe(("judge",), str(refusal)))
    if script.group and not (group := Group.objects.filter(name=script.group).first()):
        problems.append(document.describe(("group",), _("There is no group “%s”.") % script.group))
    for number, turn in enumerate(script.turns):
        for index, name in enumerate(turn.attach):
            try:
                files[name] = find_file(name)
            except Refusal as refusal:
                problems.append(document.describe(("turns", number, "attach", index), str(refusal)))
    if problems:
        raise DocumentError("\n".join(problems[:MAX_PROBLEMS_SHOWN]))
    return Needs(judge, group, files)


def _judge_named(name: str) -> LLMSnapshot:
    llm = active_llm(name)
    # Of 16 plain cases it graded none rightly, and passed two bad replies. A simpler prompt left it at chance.
    if llm.provider == LOCAL and model_name().startswith(STARTER.partition("/")[2]):
        raise Refusal(_("The starter model is too small to judge: it passes bad replies. Name a larger one."))
    return without_fallback(llm)


def active_llm(name: str) -> LLMConfig:
    if not (llm := LLMConfig.objects.filter(name=name, is_active=True).first()):
        raise NotFound(_("There is no active LLM config “%s”.") % name)
    return llm


def without_fallback(llm: LLMConfig) -> LLMSnapshot:
    """Its fallback's answer would be taken for its own."""
    return replace(llm_snapshot(llm), fallback=None)
