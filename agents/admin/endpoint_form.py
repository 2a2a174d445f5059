"""The provider, base URL and API key of an LLM config or an embedder."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from agents.admin.fields import secret_field, text_field
from agents.admin.write_only import WriteOnlyForm
from agents.config.secrets import restore_url
from agents.llm.config import normalize_base_url
from agents.llm.presets import LOCAL, PRESETS
from chatproject.core.masking import mask_url


class EndpointForm(WriteOnlyForm):
    base_url = text_field(
        _("Base URL"), _("Parts that may be secret are shown as ***, and kept while it is unchanged.")
    )
    api_key = secret_field(_("API key"))
    remove_api_key = forms.BooleanField(label=_("Remove the stored API key"), required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial.update(base_url=mask_url(self.instance.base_url), api_key="")
        if self.instance.api_key:
            self.note_stored("api_key")

    def masked(self, texts: Mapping[str, Any]) -> dict[str, str]:
        return {"base_url": mask_url(texts.get("base_url", "").strip()), "api_key": ""}

    def stored_secrets(self) -> dict[str, Any]:
        stored = self.instance
        return {"base_url": stored.base_url, "api_key": stored.api_key, "remove_api_key": stored.api_key}

    def clean_base_url(self) -> str:
        provider = self.cleaned_data.get("provider", "custom")
        if provider == LOCAL:
            return ""
        stored = self.instance.base_url if provider == self.instance.provider else ""
        return normalize_base_url(restore_url(self.cleaned_data["base_url"], stored) or PRESETS[provider].base_url)

    def has_moved(self) -> bool:
        data, stored = self.cleaned_data, self.instance
        return (data.get("provider"), data.get("base_url")) != (stored.provider, normalize_base_url(stored.base_url))

    def settle_api_key(self) -> None:
        """Call it last in `clean`. A stored key is kept only for the address that it was entered for."""
        data, stored = self.cleaned_data, self.instance
        if data.get("remove_api_key") and data.get("api_key"):
            raise ValidationError({"api_key": _("Either enter a new key or remove the stored one.")})
        if data.get("remove_api_key"):
            stored.api_key = ""  # Django leaves a field as it is when a request omits it
        elif stored.api_key and not data.get("api_key"):
            if self.has_moved():
                cause = _("The URL or the provider changed. Enter the API key again, or remove the stored one.")
                raise ValidationError({"api_key": cause})
            data["api_key"] = stored.api_key
