"""The secrets that a Python tool can reach, and may quote by accident."""

import os
import re
import traceback
from functools import cached_property
from itertools import filterfalse

from django.conf import settings

from agents.models import LLMConfig
from agents.tools.redaction import Redactor
from agents.tools.secret_values import secret_values
from chatproject.core.encryption import key_texts
from chatproject.core.masking import is_credential

# Such as the password `postgres` or the key `none`, which the model must still be able to read in a sentence.
_ORDINARY = re.compile(r"[A-Za-z_-]{0,11}|\d{0,11}")


class Secrets:
    def __init__(self, provider_secrets: frozenset[str] = frozenset()) -> None:
        self._provider_secrets = provider_secrets

    @classmethod
    def load(cls) -> "Secrets":
        found: set[str] = set()
        for api_key, base_url in LLMConfig.objects.values_list("api_key", "base_url"):
            found |= {api_key, *secret_values({"url": base_url})}
        return cls(frozenset(found))

    @cached_property
    def in_results(self) -> Redactor:
        """Only Agent Chat's own. A key of the author's may be meant for the user, as in the link to a map."""
        return Redactor(filterfalse(_ORDINARY.fullmatch, self._own()))

    @cached_property
    def in_messages(self) -> Redactor:
        """For the rest of what a model reads: errors, and the tool's definition."""
        return Redactor(filterfalse(_ORDINARY.fullmatch, self._all()))

    @cached_property
    def in_logs(self) -> Redactor:
        return Redactor(self._all())

    def traceback(self) -> str:
        """That of the exception being handled. `logger.exception` would write it unmasked."""
        return self.in_logs.text(traceback.format_exc()).rstrip()

    def _all(self) -> set[str]:
        """Also what looks secret in the settings and the environment: exceptions quote URLs and headers."""
        named = {name: getattr(settings, name) for name in dir(settings) if is_credential(name)}
        texts = {name: value for name, value in named.items() if isinstance(value, str)}
        return self._own() | secret_values({"env": os.environ | texts})

    def _own(self) -> set[str]:
        return {
            *self._provider_secrets,
            *key_texts(),
            *(str(database.get("PASSWORD") or "") for database in settings.DATABASES.values()),
            *secret_values({"url": settings.REDIS_URL}),
            settings.BUCKET.get("access_key", ""),
            settings.BUCKET.get("secret_key", ""),
            os.environ.get("STORAGE_URL", ""),  # which may hold them escaped
            settings.SECRET_KEY,
            settings.EMAIL_HOST_PASSWORD or "",
            settings.METRICS_TOKEN,
            settings.OIDC_CLIENT_SECRET,
        }
