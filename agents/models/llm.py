from django.core.validators import MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from agents.encryption import EncryptedField


class LLMConfig(models.Model):
    """One model at one provider."""

    class API(models.TextChoices):
        CHAT = "chat", _("Chat Completions")
        RESPONSES = "responses", _("Responses")

    name = models.CharField(_("name"), max_length=100, unique=True, help_text=_("What API clients send as “model”."))
    provider = models.CharField(_("provider"), max_length=30, default="custom")
    api = models.CharField(_("API"), max_length=20, choices=API, default=API.CHAT)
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
    is_active = models.BooleanField(_("active"), default=True)

    class Meta:
        verbose_name = _("LLM config")
        verbose_name_plural = _("LLM configs")
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["is_default"], condition=models.Q(is_default=True), name="one_default_llm")
        ]

    def __str__(self) -> str:
        return self.name
