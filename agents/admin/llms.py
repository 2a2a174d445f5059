import json
import re
from collections.abc import Mapping
from typing import Any

from asgiref.sync import async_to_sync
from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db import models
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from agents.admin.connections import ConnectionAdmin
from agents.admin.endpoint_form import EndpointForm
from agents.config.secrets import restore_parameters
from agents.llm.presets import PRESETS
from agents.models import LLMConfig
from agents.models.llm import LONG_PRICE_FIELDS, PRICE_FIELDS
from agents.versions.snapshots import llm_snapshot
from chatproject.core.masking import MASK, is_credential, mask_parameters, mask_url
from chatproject.core.updates import announced_update


class PresetSelect(forms.Select):
    """Each option carries what admin-presets.js fills in when it is chosen."""

    class Media:
        js = ["js/admin-presets.js"]

    def create_option(self, name: str, value: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        option = super().create_option(name, value, *args, **kwargs)
        option["attrs"] |= {"data-base-url": PRESETS[value].base_url, "data-api": PRESETS[value].api}
        return option


class LLMForm(EndpointForm):
    provider = forms.ChoiceField(
        label=_("Provider"), choices=[(key, preset.label) for key, preset in PRESETS.items()], widget=PresetSelect
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["parameters"] = mask_parameters(self.instance.parameters)

    def masked(self, texts: Mapping[str, Any]) -> dict[str, str]:
        return super().masked(texts) | {"parameters": _masked_json(texts.get("parameters", ""))}

    def stored_secrets(self) -> dict[str, Any]:
        return super().stored_secrets() | {"parameters": self.instance.parameters}

    def clean(self) -> None:
        super().clean()
        data, stored = self.cleaned_data, self.instance
        if "parameters" in data:
            try:
                data["parameters"] = restore_parameters(
                    data["parameters"], {} if self.has_moved() else stored.parameters
                )
            except ValidationError as error:
                self.add_error("parameters", error)
        self.settle_api_key()


def _masked_json(text: str) -> str:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):  # a mistake stays in view, to be mended, unless it may be beside a secret
        return MASK if any(map(is_credential, re.findall(r"[\w-]+", text))) else text
    masked = mask_parameters(value)
    return text if masked == value else json.dumps(masked, ensure_ascii=False)


@admin.register(LLMConfig)
class LLMConfigAdmin(ConnectionAdmin):
    form = LLMForm
    meant_for = {"api_key": ["provider", "base_url"]}
    list_display = ["name", "provider_label", "model", "address", "is_default", "chat_api", "is_active"]
    list_filter = ["is_active", "chat_api"]
    search_fields = ["name", "model"]
    advanced_fields = ["api", "vision", "context_tokens", "timeout_seconds", "parameters", "fallback"]
    long_price_fields = ["long_prompt_tokens", *LONG_PRICE_FIELDS]
    summary_fields = [*list_display, *PRICE_FIELDS, *long_price_fields]
    summary_fields += [*(name for name in advanced_fields if name != "parameters"), "masked_parameters"]
    formfield_overrides = {models.JSONField: {"widget": forms.Textarea(attrs={"rows": 3, "class": "vLargeTextField"})}}

    def editable_fieldsets(self, request: HttpRequest, obj: Any) -> Any:
        removal = ["remove_api_key"] if obj and obj.api_key else []
        folded = [] if obj and obj.long_prompt_tokens else ["collapse"]
        return [
            (None, {"fields": ["name", "provider", "base_url", "model", "api_key", *removal]}),
            (_("Availability"), {"fields": ["is_active", *(["used_by"] if obj else []), "is_default", "chat_api"]}),
            (_("Prices"), {"fields": PRICE_FIELDS}),
            (_("Prices of long prompts"), {"fields": self.long_price_fields, "classes": folded}),
            (_("Requests"), {"fields": self.advanced_fields}),
        ]

    @admin.display(description=_("provider"), ordering="provider")
    def provider_label(self, llm: LLMConfig) -> Any:
        return PRESETS[llm.provider].label if llm.provider in PRESETS else llm.provider

    @admin.display(description=_("base URL"))
    def address(self, llm: LLMConfig) -> str:
        return mask_url(llm.base_url)

    @admin.display(description=_("parameters"))
    def masked_parameters(self, llm: LLMConfig) -> str:
        return json.dumps(mask_parameters(llm.parameters), ensure_ascii=False)

    def test(self, request: HttpRequest, obj: LLMConfig) -> None:
        from agents.llm.probe import probe  # the SDK takes a second to import, which every command would pay

        for step in async_to_sync(probe)(llm_snapshot(obj)):
            level = messages.SUCCESS if step.ok else messages.ERROR
            messages.add_message(request, level, f"“{obj}” · {step.title}: {step.detail}")
            if step.answered:
                LLMConfig.note_answer(obj.name)
            if step.context_tokens:
                self._set_context(request, obj, step.context_tokens)

    def _set_context(self, request: HttpRequest, obj: LLMConfig, context_tokens: int) -> None:
        unchanged = LLMConfig.objects.filter(pk=obj.pk, model=obj.model, context_tokens=obj.context_tokens)
        if announced_update(unchanged, context_tokens=context_tokens):  # somebody may have edited it during the test
            self.log_change(request, obj, [{"changed": {"fields": ["Context size"]}}])
