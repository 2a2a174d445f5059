import dataclasses
import math
from collections.abc import Collection
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models, transaction
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext_lazy as _

from agents.llm.config import checked_api_key, checked_base_url, checked_parameters
from agents.llm.errors import Cause, staff_hint
from agents.llm.presets import LOCAL, PRESETS
from agents.llm.registry import api_choices
from agents.runtime.prices import Prices
from chatproject.core.encryption import EncryptedField
from chatproject.core.updates import announced_update

PRICE_FIELDS = tuple(field.name for field in dataclasses.fields(Prices))
LONG_PRICE_FIELDS = tuple(f"long_{name}" for name in PRICE_FIELDS)


def _price(label: Any, help_text: Any = "") -> "models.DecimalField[Any, Decimal | None]":
    least = [MinValueValidator(Decimal(0))]
    return models.DecimalField(
        label, max_digits=12, decimal_places=6, null=True, blank=True, validators=least, help_text=help_text
    )


class LLMConfig(models.Model):
    """One model at one provider."""

    name = models.CharField(_("name"), max_length=100, unique=True, help_text=_("What API clients send as “model”."))
    provider = models.CharField(_("provider"), max_length=30, default="custom")
    api = models.CharField(_("API"), max_length=20, choices=api_choices, default="chat")
    # Encrypted because gateways put credentials in URLs.
    base_url = EncryptedField(_("base URL"), default="", blank=True)
    model = models.CharField(_("model"), max_length=200, help_text=_("What the provider is sent."))
    api_key = EncryptedField(_("API key"), default="", blank=True)
    is_default = models.BooleanField(
        _("default"), default=False, help_text=_("Used when an API request names no model.")
    )
    chat_api = models.BooleanField(
        _("offer on the chat API"), default=False, help_text=_("Lets every user call this model at /api/chat.")
    )
    vision = models.BooleanField(_("sees images"), default=False)
    context_tokens = models.PositiveIntegerField(
        _("context size"),
        null=True,
        blank=True,
        validators=[MinValueValidator(256)],
        help_text=_("In tokens. The oldest turns of a longer chat are left out of the request."),
    )
    timeout_seconds = models.FloatField(
        _("timeout"),
        default=120,
        validators=[MinValueValidator(0.1)],
        help_text=_("The longest silence from the provider, in seconds."),
    )
    parameters = models.JSONField(
        _("parameters"), default=dict, blank=True, help_text=_('Added to each request, such as {"temperature": 0.2}.')
    )
    fallback = models.ForeignKey(
        "self",
        models.SET_NULL,
        null=True,
        blank=True,
        verbose_name=_("fallback"),
        help_text=_("Tried when this model is down."),
    )
    input_price = _price(
        _("input price"), _("For a million prompt tokens, in one currency for all models. 0 for a free model.")
    )
    output_price = _price(_("output price"), _("For a million completion tokens."))
    cached_input_price = _price(
        _("cached input price"), _("For a million prompt tokens read from the cache. If empty, the input price.")
    )
    cache_write_price = _price(
        _("cache write price"), _("For a million prompt tokens written to the cache. If empty, the input price.")
    )
    long_prompt_tokens = models.PositiveIntegerField(
        _("dearer above"),
        null=True,
        blank=True,
        help_text=_("A request whose prompt has more tokens than this is charged, whole, at the prices below."),
    )
    long_input_price = _price(_("long input price"))
    long_output_price = _price(_("long output price"))
    long_cached_input_price = _price(_("long cached input price"), _("If empty, it rises as the input price does."))
    long_cache_write_price = _price(_("long cache write price"), _("If empty, it rises as the input price does."))
    is_active = models.BooleanField(_("active"), default=True)
    # Why it last failed, until it answers again. The provider's own words could quote a chat, so they stay there.
    failure = models.CharField(max_length=20, blank=True, default="", db_default="", editable=False)
    failing_since = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = _("LLM config")
        verbose_name_plural = _("LLM configs")
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["is_default"], condition=models.Q(is_default=True), name="one_default_llm")
        ]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        fields = kwargs.get("update_fields")
        with transaction.atomic():
            if self.is_default and (fields is None or "is_default" in fields):
                announced_update(LLMConfig.objects.filter(is_default=True).exclude(pk=self.pk), is_default=False)
            super().save(*args, **kwargs)

    @classmethod
    def active_local(cls) -> models.QuerySet["LLMConfig"]:
        return cls.objects.filter(provider=LOCAL, is_active=True)

    @property
    def prices(self) -> Prices:
        if self.provider == LOCAL and self.input_price is None:
            return Prices(input_price=Decimal(0), output_price=Decimal(0))
        return Prices(**{name: getattr(self, name) for name in PRICE_FIELDS})

    @property
    def long_prices(self) -> Prices:
        prices = {name: getattr(self, f"long_{name}") for name in PRICE_FIELDS}
        for name in ("cached_input_price", "cache_write_price"):
            usual = getattr(self, name)
            if prices[name] is None and usual is not None and self.input_price and self.long_input_price is not None:
                prices[name] = usual * self.long_input_price / self.input_price
        return Prices(**prices)

    @classmethod
    def note_failure(cls, name: str, cause: str) -> None:
        since = Coalesce("failing_since", models.Value(timezone.now()))
        cls.objects.filter(name=name).exclude(failure=cause).update(failure=cause, failing_since=since)

    @classmethod
    def note_answer(cls, name: str) -> None:
        cls.objects.filter(name=name).exclude(failure="").update(failure="", failing_since=None)

    @property
    def failure_text(self) -> str:
        if not (self.failure and self.failing_since):
            return ""
        since = date_format(timezone.localtime(self.failing_since), "DATETIME_FORMAT")
        sentences = [
            _("A request failed on %(time)s, and it has not answered since.") % {"time": since},
            staff_hint(Cause[self.failure.upper()]),
            _("Save and test shows the provider's own words."),
        ]
        return " ".join(str(sentence) for sentence in sentences if sentence)

    def validate_constraints(self, exclude: Collection[str] | None = None) -> None:
        """A second default is no mistake: saving it takes the mark from the first."""
        super().validate_constraints(exclude={*(exclude or ()), "is_default"})

    def clean(self) -> None:
        checks = {
            "provider": self._checked_provider,
            "base_url": lambda: (
                "" if self.provider == LOCAL else checked_base_url(str(self.base_url or ""), self.provider)
            ),
            "api_key": lambda: checked_api_key(str(self.api_key or "")),
            "model": lambda: (self.model or "").strip(),
            "parameters": lambda: checked_parameters(self.parameters),
        }
        errors: dict[str, Any] = {}
        for name, check in checks.items():
            try:
                setattr(self, name, check())
            except ValueError as error:
                errors[name] = str(error)
        if self.pk and self.fallback_id == self.pk:
            errors["fallback"] = _("A model cannot be its own fallback.")
        if isinstance(self.timeout_seconds, float) and not math.isfinite(self.timeout_seconds):
            errors["timeout_seconds"] = _("Enter a number of seconds.")
        errors |= self._missing_prices()
        if errors:
            raise ValidationError(errors)

    def _missing_prices(self) -> dict[str, Any]:
        missing: dict[str, Any] = {}
        if any(getattr(self, name) is not None for name in ("long_prompt_tokens", *LONG_PRICE_FIELDS)):
            needed = ("long_prompt_tokens", "long_input_price", "long_output_price")
            missing |= dict.fromkeys(
                needed, _("A dearer tier needs a prompt size, an input price and an output price.")
            )
        if missing or any(getattr(self, name) is not None for name in PRICE_FIELDS):
            missing |= dict.fromkeys(("input_price", "output_price"), _("Enter both prices, or no price at all."))
        return {name: cause for name, cause in missing.items() if getattr(self, name) is None}

    def _checked_provider(self) -> str:
        provider = (self.provider or "custom").strip().lower()
        if provider not in PRESETS:
            raise ValueError(_("Unknown provider. Choose one of: %(names)s.") % {"names": ", ".join(PRESETS)})
        return provider
