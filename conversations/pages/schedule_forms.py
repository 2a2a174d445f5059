"""The form in which a user says what is to run, and when."""

from dataclasses import asdict, fields
from typing import Any

from django import forms
from django.utils.dates import WEEKDAYS
from django.utils.translation import gettext_lazy as _

from agents.models import Agent
from chatproject.accounts.models import User
from chatproject.accounts.outbox import can_be_mailed
from chatproject.core import cron
from chatproject.core.widgets import QuickSelect
from conversations.models import Trigger
from conversations.models.trigger import MAX_PROMPT_CHARS
from conversations.triggers.rhythms import LAST_DAY, Repeat, Rhythm

# Each kind of repetition, with the fields that it reads.
_NEEDS: dict[str, list[str]] = {
    Repeat.HOURLY: ["minute"],
    Repeat.DAILY: ["at"],
    Repeat.WEEKDAYS: ["at"],
    Repeat.WEEKLY: ["weekdays", "at"],
    Repeat.MONTHLY: ["day", "at"],
}


class TimingForm(forms.Form):
    repeat = forms.ChoiceField(label=_("Repeat"), choices=Repeat)
    weekdays = forms.TypedMultipleChoiceField(
        label=_("Days"),
        choices=[(number + 1, name) for number, name in WEEKDAYS.items()],
        coerce=int,
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    day = forms.ChoiceField(
        label=_("Day of the month"),
        # Not the 29th to the 31st, which some months lack.
        choices=[*((str(day), day) for day in range(1, 29)), (LAST_DAY, _("The last day"))],
        required=False,
    )
    at = forms.TimeField(label=_("Time"), required=False, widget=forms.TimeInput({"type": "time"}, "%H:%M"))
    minute = forms.TypedChoiceField(
        label=_("Minutes past the hour"), choices=[(each, each) for each in range(0, 60, 5)], coerce=int, required=False
    )
    time_zone = forms.ChoiceField(
        label=_("Time zone"),
        choices=lambda: [(name, name.replace("_", " ")) for name in cron.zone_names()],
        widget=QuickSelect,
    )

    def clean(self) -> None:
        for name in _NEEDS.get(self.cleaned_data.get("repeat", ""), []):
            if name not in self.errors and self.cleaned_data[name] in self.fields[name].empty_values:
                self.add_error(name, self.fields[name].error_messages["required"])

    def timing(self) -> tuple[str, str] | None:
        """The expression and the zone. None if their fields have a mistake."""
        if not self.is_bound:
            values = self.initial
        elif self.errors.keys() & TimingForm.base_fields:
            return None
        else:
            values = self.cleaned_data
        rhythm = Rhythm(**{field.name: values[field.name] for field in fields(Rhythm)})
        return rhythm.expression, values["time_zone"]


class ScheduleForm(TimingForm):
    agent: Any = forms.ModelChoiceField(label=_("Agent"), queryset=None, to_field_name="slug", empty_label=None)
    content = forms.CharField(
        label=_("Message"),
        help_text=_("Each run is a new chat that begins with this message, so say all that the agent needs to know."),
        max_length=MAX_PROMPT_CHARS,
        widget=forms.Textarea({"rows": 4, "dir": "auto"}),
    )
    mail_every_run = forms.BooleanField(
        label=_("Mail me after every run"),
        help_text=_("You are always mailed when a run fails or needs approval."),
        required=False,
    )

    field_order = ["content", "agent"]

    def __init__(self, user: User, data: Any, trigger: Trigger) -> None:
        initial = asdict(Rhythm.of(trigger.schedule) or Rhythm()) | {
            "agent": trigger.agent.slug if trigger.agent_id else None,
            "content": trigger.own_prompt,
            "time_zone": trigger.time_zone,
            "mail_every_run": trigger.mail_every_run,
        }
        super().__init__(data, initial=initial)
        agent: Any = self.fields["agent"]
        agent.queryset = Agent.objects.usable_by(user)
        if trigger.agent_id and trigger.agent not in agent.queryset:  # or another would be chosen without a word
            agent.empty_label = _("Choose one: %s is no longer open to you") % trigger.agent
        if not can_be_mailed(user):
            self.fields["mail_every_run"].widget = forms.HiddenInput()

    def clean_content(self) -> str:
        return self.cleaned_data["content"].replace("\r\n", "\n")
