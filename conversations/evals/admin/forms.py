from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.utils.translation import gettext_lazy as _

from agents.models import Agent, AgentVersion, LLMConfig
from agents.models.behaviour import Behaviour, digest
from chatproject.core.refusals import Refusal
from chatproject.core.yaml_files.reading import Document, DocumentError
from conversations.chats.uploads import check_size
from conversations.evals.effects import changes_things_unasked, has_real_effects
from conversations.evals.models import MAX_FILES, ScriptAttachment, StoredFiles, StoredScript, attached_name
from conversations.evals.scripts.format import Script
from conversations.evals.scripts.loader import checked_script
from conversations.evals.scripts.needs import needs_of

MAX_REPEAT = 20

EXAMPLE = """\
turns:
  - say: What is 17 * 23?
    expect:
      contains: "391"
"""


class ManyFilesInput(forms.FileInput):
    allow_multiple_selected = True


class ManyFilesField(forms.FileField):
    widget = ManyFilesInput

    def clean(self, data: Any, initial: Any = None) -> dict[str, UploadedFile]:
        """By the names under which they are stored."""
        files = {attached_name(file.name): file for file in data or ()}
        try:
            for name, file in files.items():
                check_size(name, file.size)
        except Refusal as refusal:
            raise ValidationError(str(refusal)) from None
        return files


class ScriptForm(forms.ModelForm):
    text = forms.CharField(
        label=_("Script"),
        initial=EXAMPLE,
        strip=False,  # the first line's indentation counts
        widget=forms.Textarea(attrs={"class": "script-text", "rows": 22, "spellcheck": "false"}),
    )
    added_files = ManyFilesField(
        label=_("Add files"),
        required=False,
        help_text=_("A turn sends those that it lists under “attach”. A file replaces one of the same name."),
    )
    removed_files = forms.MultipleChoiceField(
        label=_("Its files"), required=False, widget=forms.CheckboxSelectMultiple, help_text=_("Tick one to remove it.")
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._stored_names = self.instance.file_names()
        removed: Any = self.fields["removed_files"]
        removed.choices = [(name, name) for name in sorted(self._stored_names)]

    def clean_text(self) -> str:
        return self.cleaned_data["text"].replace("\r\n", "\n")  # browsers send CRLF

    def clean(self) -> None:
        super().clean()
        names = self._stored_names - set(self.cleaned_data.get("removed_files", ()))
        names |= set(self.cleaned_data.get("added_files", ()))
        if len(names) > MAX_FILES:
            self.add_error("added_files", _("A script can have at most %d files.") % MAX_FILES)
        if "text" in self.cleaned_data:
            try:
                self._check(Document(self.cleaned_data["text"], str(_("Script"))), names)
            except DocumentError as error:
                self.add_error("text", ValidationError(str(error).split("\n")))
        if self.errors and self.files:  # no browser lets a page choose them
            self.add_error("added_files", _("Nothing was saved, so choose the files again."))

    def _check(self, document: Document, file_names: set[str]) -> None:
        script = checked_script(document, Script)
        agent = self.instance.agent if self.instance.pk else self.cleaned_data.get("agent")
        if agent and script.agent not in (None, agent.slug):
            cause = _("This script is kept with “%s”. Name that agent, or leave this key out.") % agent.slug
            raise DocumentError(document.describe(("agent",), cause))
        needs_of(document, script, StoredFiles(self.instance.pk, file_names).find)

    @property
    def changes_files(self) -> bool:
        return bool(self.cleaned_data["added_files"] or self.cleaned_data["removed_files"])

    def save_files(self) -> None:
        added, stored = self.cleaned_data["added_files"], self.instance.attachments
        stored.filter(name__in=[*self.cleaned_data["removed_files"], *added]).defer("data").delete()
        for name, file in added.items():
            self.instance.add_file(name, file.read())


class RunForm(forms.Form):
    """A script's `approve` speaks for whoever runs it, who may not be who wrote it. So they confirm it."""

    repeat = forms.IntegerField(label=_("Times each"), initial=1, min_value=1, max_value=MAX_REPEAT)
    approved = forms.CharField(required=False)
    published_too = forms.BooleanField(required=False)
    llm = forms.ModelChoiceField(
        LLMConfig.objects.filter(is_active=True),
        label=_("LLM config"),
        required=False,
        empty_label=_("The agent's own"),
        error_messages={"invalid_choice": _("Nothing was run. That LLM config is no longer active.")},
    )

    def __init__(self, agent: Agent, scripts: list[StoredScript], *args: Any) -> None:
        super().__init__(*args)
        parsed = {stored: script for stored in scripts if (script := _parsed(stored))}
        self.approving = [stored for stored, script in parsed.items() if script.real_approvals]
        self.tools = sorted({name for script in parsed.values() for name in script.real_approvals})
        files = ScriptAttachment.objects.filter(script__in=self.approving).order_by("pk")
        self.approval = digest([*(each.text for each in self.approving), *files.values_list("digest", flat=True)])
        unasked = changes_things_unasked(Behaviour.published(agent))
        self.with_effects = [stored for stored, script in parsed.items() if has_real_effects(script, unasked)]

    def clean_approved(self) -> None:
        if self.approving and self.cleaned_data["approved"] != self.approval:
            cause = _("Nothing was run. The scripts would approve real calls of %s in your name. Tick the box first.")
            raise ValidationError(cause % ", ".join(self.tools))

    def versions_for(self, script: StoredScript, versions: list[AgentVersion]) -> list[AgentVersion]:
        """The last is the draft, if there is one. What real tools do is done once, unless twice was asked for."""
        would_repeat_effects = script in self.with_effects and not self.cleaned_data["published_too"]
        return versions[-1:] if would_repeat_effects or self.cleaned_data["llm"] else versions


def _parsed(stored: StoredScript) -> Script | None:
    try:
        return stored.script
    except DocumentError:  # a limit was lowered since it was saved; running it says so
        return None
