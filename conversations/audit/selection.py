"""Finding records, for the admin and for export_audit. Nothing here counts or skips rows, since there are millions."""

from collections.abc import Iterator
from datetime import datetime, time
from typing import Any

from django import forms
from django.db.models import F, Q, QuerySet, TextField, Value
from django.db.models.fields.json import KT
from django.db.models.functions import Concat, StrIndex
from django.utils import timezone
from django.utils.dateparse import parse_date
from django.utils.translation import gettext_lazy as _

from conversations.models import AuditRecord
from conversations.models.audit import NAME_SEPARATOR, Decider, Kind, Outcome

BATCH = 1000
PROBED_ROWS = 20_000  # reading this many entries of an index takes a few milliseconds
_REFUSALS = (Outcome.DENIED, Outcome.WITHDRAWN, Outcome.EXPIRED)

Position = tuple[datetime, int]  # a record's time and id


class Moment(forms.DateTimeField):
    """A time, or a day, which stands for its time `of_day` in the server's zone."""

    default_error_messages = {"invalid": _("Enter a day or a time, such as 2027-01-31 or 2027-01-31T09:00:00Z.")}

    def __init__(self, label: Any, of_day: time) -> None:
        super().__init__(label=label, required=False, widget=forms.DateInput({"type": "date"}))
        self.of_day = of_day

    def to_python(self, value: Any) -> datetime | None:
        moment = super().to_python(value)
        if moment and not 2000 <= moment.year < 3000:
            raise forms.ValidationError(_("Enter a year from 2000 to 2999."))
        if moment and (day := parse_date(value.strip())):
            return timezone.make_aware(datetime.combine(day, self.of_day))
        return moment


class Selection(forms.Form):
    person = forms.CharField(label=_("Person"), required=False, widget=forms.TextInput({"placeholder": _("username")}))
    agent = forms.CharField(label=_("Agent"), required=False, widget=forms.TextInput({"placeholder": _("slug")}))
    service = forms.CharField(label=_("Service"), required=False)
    tool = forms.CharField(label=_("Tool"), required=False)
    kind = forms.ChoiceField(label=_("Kind"), required=False, choices=[("", _("All")), *Kind.choices])
    outcome = forms.ChoiceField(label=_("Outcome"), required=False, choices=[("", _("All")), *Outcome.choices])
    since = Moment(_("From"), time.min)
    until = Moment(_("To"), time.max)
    session = forms.IntegerField(label=_("Session"), required=False, min_value=1, max_value=2**63 - 1)

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            self.add_error("until", _("The period ends before it starts."))

    def newest(self, count: int, before: Position | None = None) -> list[AuditRecord]:
        return _page(self._sources(), count, before, is_backwards=True)

    def oldest_first(self) -> Iterator[AuditRecord]:
        """Each batch is a query of its own, so a slow reader holds no transaction open."""
        sources, position = self._sources(), None
        while True:
            batch = _page(sources, BATCH, position, is_backwards=False)
            yield from batch
            if len(batch) < BATCH:
                return
            position = position_of(batch[-1])

    def _sources(self) -> list[QuerySet[AuditRecord]]:
        """The records are those of any of these. With OR, a database would sort all that match to find the first."""
        data = self.cleaned_data
        bounds = {"at__gte": data["since"], "at__lte": data["until"]}
        records = AuditRecord.objects.filter(**{lookup: value for lookup, value in bounds.items() if value})
        equal = {name: data[name] for name in ("agent", "service", "tool", "kind", "outcome") if data[name]}
        if data["session"]:
            equal["session_id"] = data["session"]
        if not (person := data["person"]):
            return [_matching(records, equal)]
        overruled = _naming(records, KT("details__approved_earlier_by"), person)
        refusals = [each for each in _REFUSALS if data["outcome"] in ("", each)]
        return [
            _matching(records, equal | {"user": person}),
            _matching(records, equal | {"affected_user": person}),
            _matching(_naming(records, F("decided_by"), person), equal | {"decided_as": Decider.APPROVER}),
            *(_matching(overruled, equal | {"outcome": outcome}) for outcome in refusals),
        ]


def position_of(entry: AuditRecord) -> Position:
    return entry.at, entry.pk


def _naming(records: QuerySet[AuditRecord], names: Any, person: str) -> QuerySet[AuditRecord]:
    padded = Concat(Value(NAME_SEPARATOR), names, Value(NAME_SEPARATOR), output_field=TextField())
    place = StrIndex(padded, Value(NAME_SEPARATOR + person + NAME_SEPARATOR))  # SQLite's LIKE ignores case
    return records.alias(place=place).filter(place__gt=0)


def _matching(records: QuerySet[AuditRecord], equal: dict[str, Any]) -> QuerySet[AuditRecord]:
    """Through the index of the rarest value. Left to choose, SQLite reads every call to find one person's."""
    if len(equal) < 2:
        return records.filter(**equal)
    everything = AuditRecord.objects.order_by()
    rarest = min(equal, key=lambda name: everything.filter(**{name: equal[name]}).values("at")[:PROBED_ROWS].count())
    for name, value in equal.items():
        if name != rarest:  # no index serves an expression
            unindexed = Concat(name, Value(""), output_field=TextField())
            records = records.alias(**{f"{name}_text": unindexed}).filter(**{f"{name}_text": str(value)})
    return records.filter(**{rarest: equal[rarest]})


def _page(
    sources: list[QuerySet[AuditRecord]], count: int, past: Position | None, is_backwards: bool
) -> list[AuditRecord]:
    beyond, order = Q(), ("-at", "-pk") if is_backwards else ("at", "pk")
    if past and is_backwards:
        beyond = Q(at__lte=past[0]) & ~Q(at=past[0], pk__gte=past[1])
    elif past:
        beyond = Q(at__gte=past[0]) & ~Q(at=past[0], pk__lte=past[1])
    found = {entry for source in sources for entry in source.filter(beyond).order_by(*order)[:count]}
    return sorted(found, key=position_of, reverse=is_backwards)[:count]
