"""Which usage staff ask to see: a period and, if they like, one agent, model or user."""

from datetime import date, timedelta
from typing import Any

from django import forms
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

DEFAULT_DAYS = 30
MAX_DAYS = 3660
_MAX_ID = 2**63 - 1


class Selection(forms.Form):
    first = forms.DateField(label=_("From"), required=False)
    last = forms.DateField(label=_("To"), required=False)
    agent_id = forms.IntegerField(label=_("Agent"), required=False, min_value=0, max_value=_MAX_ID)
    llm = forms.CharField(label=_("Model"), required=False)
    user_id = forms.IntegerField(label=_("User"), required=False, min_value=0, max_value=_MAX_ID)

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if any(day and not date(2000, 1, 1) <= day < date(3000, 1, 1) for day in (data.get("first"), data.get("last"))):
            raise forms.ValidationError(_("Enter a year from 2000 to 2999."))
        last = data.get("last") or timezone.localdate()
        first = data.get("first") or last - timedelta(DEFAULT_DAYS - 1)
        if first > last:
            raise forms.ValidationError(_("The period ends before it starts."))
        if (last - first).days >= MAX_DAYS:
            raise forms.ValidationError(_("A period can be at most ten years long."))
        return data | {"first": first, "last": last}

    @property
    def period(self) -> tuple[date, date]:
        return self.cleaned_data["first"], self.cleaned_data["last"]

    @property
    def filters(self) -> dict[str, Any]:
        """Lookups that fit both rounds and daily sums."""
        chosen = {name: self.cleaned_data[name] for name in ("agent_id", "llm", "user_id")}
        return {name: value for name, value in chosen.items() if value not in (None, "")}

    @property
    def problems(self) -> list[str]:
        labels = {name: f"{field.label}: " for name, field in self.fields.items()}
        return [f"{labels.get(name, '')}{error}" for name, errors in self.errors.items() for error in errors]
