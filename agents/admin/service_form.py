"""A service's encrypted config, as separate fields that show no secret."""

import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from agents.admin.fields import LinesField, lines_of, secret_field, text_field
from agents.admin.write_only import WriteOnlyForm
from agents.config.secrets import Config, mask_config, merge_secrets, restore_destination
from agents.tool_kinds import KINDS, OPTIONS, config_keys, keys_of_all_kinds
from agents.tools.mcp.oauth.departures import departure_choices
from chatproject.core.masking import MASK, SECRET_MAPS
from chatproject.core.yaml_files.reading import shown_key

_SEPARATORS = {"headers": ": ", "env": "=", "query": "="}
_KEPT = _("A stored value is shown as *** and kept. Delete a line to remove it.")


def fields_of(protocol: str) -> list[str]:
    """The fields of this kind of service, apart from those that all kinds have."""
    names = config_keys(protocol).names
    place = names.index("client_id") if "client_id" in names else len(names)  # the switch comes before OAuth's details
    return [*names[:place], *KINDS[protocol].options, *names[place:]]


class ServiceForm(WriteOnlyForm):
    url = text_field(_("URL"), _("Parts that may be secret are shown as ***, and kept while it is unchanged."))
    headers = LinesField(label=_("Headers"), required=False, help_text=_("One “Name: value” to a line."))
    client_id = text_field(_("OAuth client ID"), _("Only for services that make you register a client by hand."))
    client_secret = secret_field(_("OAuth client secret"), _("It is removed along with the client ID."))
    scopes = LinesField(
        label=_("OAuth scopes"),
        required=False,
        help_text=_(
            "One to a line. Users are asked for these and no others, and whoever holds another must connect again."
            " Without any, they are asked for what the service requires or else what only reads, and for more when a"
            " tool needs it."
        ),
    )
    departures = forms.MultipleChoiceField(
        label=_("OAuth departures"),
        required=False,
        choices=departure_choices,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("From the spec, for this service alone. Allow one when a refusal names it."),
    )
    command = text_field(_("Command"), _("The program alone, such as npx. No shell is involved."))
    args = LinesField(label=_("Arguments"), required=False, help_text=_("One to a line, without quotes."))
    env = LinesField(label=_("Environment"), required=False, help_text=_("One “NAME=value” to a line."))
    cwd = text_field(_("Working directory"))
    module = text_field(_("Module"), _("As you would import it, such as hr.tools. Each function with @tool is a tool."))
    document = forms.CharField(
        label=_("Document"),
        help_text=_("In JSON or YAML. Leave this empty if the URL above is the document’s."),
        required=False,
        strip=False,
        widget=forms.Textarea(attrs={"rows": 6, "class": "vLargeTextField", "spellcheck": "false"}),
    )
    base_url = text_field(_("Base URL"), _("Where calls go, in place of the server that the document names."))
    query = LinesField(
        label=_("Query"), required=False, help_text=_("One “name=value” to a line, for a key that goes in the address.")
    )
    operations = LinesField(
        label=_("Operations"),
        required=False,
        help_text=_("One name to a line, or none for all. Once it is saved, you can tick them in a list."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial.update(_as_input(self.instance.config))
        for name in self.fields.keys() & {*keys_of_all_kinds("names"), *OPTIONS}:
            protocols = [protocol for protocol in KINDS if name in fields_of(protocol)]
            self.fields[name].widget.attrs["data-protocols"] = " ".join(protocols)  # for admin-protocol.js
        for name in self.instance.config.keys() & SECRET_MAPS:
            self.fields[name].help_text = f"{self.fields[name].help_text} {_KEPT}"
        if "sharing" in self.fields:
            self.fields["sharing"].help_text = _("A service with a placeholder such as {{user.id}} is never shared.")
        if "client_secret" in self.instance.config:
            self.note_stored("client_secret")

    def stored_secrets(self) -> dict[str, Any]:
        return {name: self.instance.config.get(name) for name in self._secret_fields()}

    def _secret_fields(self) -> list[str]:
        plain = keys_of_all_kinds("plain")
        return [name for name in keys_of_all_kinds("names") if name not in plain]

    def masked(self, texts: Mapping[str, Any]) -> dict[str, str]:
        typed: Config = {name: texts.get(name, "").strip() for name in self._secret_fields()}
        for name in ("args", *SECRET_MAPS):
            typed[name] = lines_of(typed[name])
        for name in SECRET_MAPS:
            # A line that is not a name with a value may be a bare secret.
            pairs = filter(None, (_pair(name, line) for line in typed[name]))
            stored = self.instance.config.get(name, {})
            typed[name] = {key: value for key, value in pairs if key in stored or key == shown_key(key)}
        return _as_input(typed)

    def clean_headers(self) -> dict[str, str]:
        return self._named_values("headers")

    def clean_env(self) -> dict[str, str]:
        return self._named_values("env")

    def clean_query(self) -> dict[str, str]:
        return self._named_values("query")

    def _named_values(self, name: str) -> dict[str, str]:
        named: dict[str, str] = {}
        for number, line in enumerate(self.cleaned_data[name], 1):
            if not (pair := _pair(name, line)):
                cause = _("Line %(number)d must be a name, then “%(separator)s”, then a value.")
                raise ValidationError(cause % {"number": number, "separator": _SEPARATORS[name].strip()})
            if pair[0] in named:
                raise ValidationError(_("Line %d repeats a name.") % number)
            named[pair[0]] = pair[1]
        return named

    def clean(self) -> None:
        super().clean()
        if "protocol" not in self.cleaned_data:
            return
        self._ignore_other_kinds(self.cleaned_data["protocol"])
        keys = config_keys(self.cleaned_data["protocol"])
        if not any(self.cleaned_data.get(name) for name in keys.required):
            self.add_error(keys.required[0], self.fields[keys.required[0]].error_messages["required"])
        elif self.cleaned_data.get("oauth") and not self.instance.oauth and MASK in self.cleaned_data.get("url", ""):
            self.add_error("url", _("Signing in with OAuth shows the URL to each user. Enter the whole URL."))
        if not self.errors:
            self.instance.config = self._config({name: self.cleaned_data[name] for name in keys.names})

    def _ignore_other_kinds(self, protocol: str) -> None:
        """The page hides their fields, so nobody could correct what is left in them."""
        own = fields_of(protocol)
        for name in {*keys_of_all_kinds("names"), *OPTIONS}.difference(own):
            self.errors.pop(name, None)
        if "oauth" not in own:
            self.cleaned_data["oauth"] = False

    def _post_clean(self) -> None:
        if not self.errors:  # the model would only repeat them, about a config that was never assembled
            super()._post_clean()  # type: ignore[misc]

    def _config(self, given: Config) -> Config:
        stored = self.instance.config
        if not given.get("client_secret"):
            given.pop("client_secret", None)
        # Unlike a file, the form shows every name, so one that is gone was removed on purpose.
        wanted = stored | {key: _only(stored.get(key, {}), given.get(key, {})) for key in SECRET_MAPS}
        if not given.get("client_id"):
            wanted.pop("client_secret", None)
        protocol = self.cleaned_data["protocol"]
        merged = merge_secrets(restore_destination(given, stored), protocol, wanted, self.instance.protocol)
        if merged.missing:
            raise ValidationError(merged.dropped_warning)
        return merged.config


def _only(stored: dict[str, str], given: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in stored.items() if given.get(name) == MASK}


def _pair(field: str, line: str) -> tuple[str, str] | None:
    match = re.fullmatch(rf"(?:export )?([^\s:=]+)\s*{_SEPARATORS[field].strip()}\s*(.+)", line)
    if not match:
        return None
    quoted = re.fullmatch(r"""(["'])(.*)\1""", match[2]) if field == "env" else None  # as copied from a .env file
    return match[1], quoted[2] if quoted else match[2]


def _as_input(config: Config) -> dict[str, str]:
    shown: Config = mask_config(config) | {"client_secret": "", "args": "\n".join(mask_config(config).get("args", []))}
    for key, separator in _SEPARATORS.items():
        shown[key] = "\n".join(f"{name}{separator}{value}" for name, value in shown.get(key, {}).items())
    return shown
