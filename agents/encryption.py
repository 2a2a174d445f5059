"""Model fields whose values are encrypted in the database."""

import json
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import models


def _cipher() -> MultiFernet:
    try:
        return MultiFernet([Fernet(key) for key in settings.ENCRYPTION_KEYS])
    except ValueError:
        raise ImproperlyConfigured(
            "Each key in ENCRYPTION_KEYS must be 32 bytes in base64, as `openssl rand -base64 32` prints."
        ) from None


def encrypt(text: str) -> str:
    return _cipher().encrypt(text.encode()).decode()


def decrypt(token: str) -> str:
    try:
        return _cipher().decrypt(token).decode()
    except InvalidToken:
        raise ImproperlyConfigured(
            "This database was encrypted with another key. "
            "Restore encryption.key in DATA_DIR, or list that key in ENCRYPTION_KEYS."
        ) from None


class EncryptedField(models.Field):
    """Holds any JSON value. Equal values encrypt differently, so it cannot be filtered on."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs["serialize"] = False  # dumpdata would print it in the clear
        super().__init__(*args, **kwargs)

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str:
        return encrypt(json.dumps(value))

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return None if value is None else json.loads(decrypt(value))
