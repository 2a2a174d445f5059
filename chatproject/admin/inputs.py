"""The inputs of a change page, each as it is stored and as a browser sent it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.choices import flatten_choices
from django.utils.translation import gettext as _

# What a browser sends for one input, by name. A date with a time has two names, and a list of choices many texts.
Sent = dict[str, list[str]]


@dataclass
class Input:
    field: forms.BoundField
    is_inline: bool = False

    @property
    def name(self) -> str:
        return self.field.html_name

    @property
    def row(self) -> Any:
        return self.field.form.instance  # type: ignore[attr-defined]

    @property
    def label(self) -> str:
        return f"{self.row} · {self.field.label}" if self.is_inline else str(self.field.label)

    @cached_property
    def stored(self) -> Sent:
        """What a page opened now would send if nobody touched it."""
        field = self.field.field
        return _as_sent(field.widget, self.name, field.prepare_value(self.field.initial))

    @cached_property
    def typed(self) -> Sent:
        widget = self.field.field.widget
        if isinstance(widget, forms.CheckboxInput):
            return {self.name: ["on"] if self.field.data else []}
        return _as_sent(widget, self.name, self.field.data)

    def put_stored(self, data: QueryDict) -> None:
        for name, texts in self.stored.items():
            if texts:
                data.setlist(name, texts)
            else:
                data.pop(name, None)

    def keep_from_being_restored(self) -> None:
        """Back restores a box or a choice even if nobody touched it, whereas it restores a text only if edited."""
        field = self.field.field
        if isinstance(field, forms.BooleanField | forms.ChoiceField):
            _unwrapped(field.widget).attrs["autocomplete"] = "off"

    def readable(self, sent: Sent) -> str:
        field: Any = self.field.field
        texts = [text for texts in sent.values() for text in texts]
        if isinstance(field.widget, forms.CheckboxInput):
            return _("Yes") if texts else _("No")
        if isinstance(field, forms.ChoiceField) and not isinstance(field.widget, forms.TextInput):
            choices: Any = field.choices
            pairs: Iterable[tuple[Any, Any]] = flatten_choices(choices)
            labels = {str(value): str(label) for value, label in pairs}
            texts = [labels.get(text, text) for text in texts]
        return "\n".join(texts)


def inputs_of(form: forms.BaseForm, formsets: Iterable[Any] = ()) -> list[Input]:
    """Those of a form, and of the stored rows of its inlines."""
    rows = [row for formset in formsets for row in formset.initial_forms]
    return [
        Input(field, is_inline=each is not form)
        for each in [form, *rows]
        for field in each.visible_fields()
        if not field.field.disabled
    ]


def _unwrapped(widget: Any) -> Any:
    return getattr(widget, "widget", widget)  # the admin wraps those of relations


def _as_sent(widget: Any, name: str, value: Any) -> Sent:
    widget = _unwrapped(widget)
    if isinstance(widget, forms.CheckboxInput):
        return {name: ["on"] if widget.check_test(value) else []}
    if isinstance(widget, forms.MultiWidget):
        values: Any = value if isinstance(value, list) else widget.decompress(value)
        suffixes = widget.widgets_names  # type: ignore[attr-defined]
        sent: Sent = {}
        for part, suffix, piece in zip(widget.widgets, suffixes, values, strict=True):
            sent |= _as_sent(part, name + suffix, piece)
        return sent
    shown = widget.format_value(value)
    if isinstance(shown, list):
        return {name: sorted(shown)}
    # Browsers drop the line breaks of a one-line input, and send those of a text area as CRLF.
    text = (shown or "").replace("\r\n", "\n").replace("\r", "\n")
    if not isinstance(widget, forms.Textarea):
        return {name: [text.replace("\n", "").strip()]}
    return {name: [text.strip("\n")]}
