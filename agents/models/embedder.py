from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents.llm.config import checked_api_key, checked_base_url
from agents.llm.presets import LOCAL
from chatproject.core.encryption import EncryptedField


class Embedder(models.Model):
    """A model that turns text into vectors, so that knowledge is found by its meaning."""

    PROVIDERS = [("custom", _("An OpenAI-compatible endpoint")), (LOCAL, _("The small model on this machine"))]

    name = models.CharField(_("name"), max_length=100, unique=True)
    provider = models.CharField(_("provider"), max_length=30, choices=PROVIDERS, default="custom")
    base_url = EncryptedField(_("base URL"), default="", blank=True)
    model = models.CharField(_("model"), max_length=200, blank=True, help_text=_("Such as text-embedding-3-small."))
    api_key = EncryptedField(_("API key"), default="", blank=True)
    query_prefix = models.CharField(
        _("query prefix"), max_length=300, blank=True, help_text=_("Some models want one, such as “query:”.")
    )
    passage_prefix = models.CharField(
        _("passage prefix"), max_length=300, blank=True, help_text=_("Some models want one, such as “passage:”.")
    )
    batch_size = models.PositiveSmallIntegerField(
        _("batch size"),
        default=32,
        validators=[MinValueValidator(2), MaxValueValidator(512)],
        help_text=_("The most texts in one request."),
    )
    searches_tools = models.BooleanField(
        _("search tools with it"),
        default=False,
        help_text=_("For agents with many tools. It is then sent their names and descriptions, and each search."),
    )

    # What the model was found to be: see agents/knowledge/calibration.py.
    is_checked = models.BooleanField(default=False, editable=False)
    space = models.CharField(max_length=32, blank=True, editable=False)  # only vectors of one space can be compared
    landmark = models.BinaryField(default=b"", editable=False)
    unrelated_similarity = models.FloatField(default=0, editable=False)
    related_similarity = models.FloatField(default=1, editable=False)

    # One process at a time embeds with it. After a failure, none does for a while.
    busy_until = models.DateTimeField(default=timezone.now, editable=False)
    problem = models.TextField(blank=True, editable=False)

    class Meta:
        verbose_name = _("embedder")
        verbose_name_plural = _("embedders")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        """New settings are tried at once. Vectors are kept if the model turns out to be the same."""
        self.is_checked, self.problem, self.busy_until = False, "", timezone.now()
        super().save(*args, **kwargs)

    @property
    def is_local(self) -> bool:
        return self.provider == LOCAL

    def clean(self) -> None:
        if self.is_local:
            self.base_url = self.model = self.api_key = ""
            return
        errors: dict[str, Any] = {}
        for name, check in (("base_url", _checked_url), ("api_key", checked_api_key)):
            try:
                setattr(self, name, check(str(getattr(self, name) or "")))
            except ValueError as error:
                errors[name] = str(error)
        if not self.model:
            errors["model"] = _("Enter the name of an embedding model.")
        if errors:
            raise ValidationError(errors)


def _checked_url(url: str) -> str:
    address, mark, query = checked_base_url(url).partition("?")
    return address.removesuffix("/embeddings") + mark + query
