"""Form fields for lists, addresses and secrets."""

from typing import Any

from django import forms


class LinesField(forms.CharField):
    """A list of texts, one to a line."""

    widget = forms.Textarea(attrs={"rows": 3, "class": "vLargeTextField"})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return lines_of(super().clean(value))

    def has_changed(self, initial: Any, data: Any) -> bool:
        return lines_of(self.prepare_value(initial) or "") != lines_of(data or "")


def lines_of(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def text_field(label: Any, help_text: Any = "") -> forms.CharField:
    widget = forms.TextInput(attrs={"class": "vURLField", "autocomplete": "off", "spellcheck": "false"})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


def secret_field(label: Any, help_text: Any = "") -> forms.CharField:
    # "new-password" keeps a browser from filling in the password of the admin's own login.
    widget = forms.PasswordInput(attrs={"class": "vURLField", "autocomplete": "new-password"})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)
