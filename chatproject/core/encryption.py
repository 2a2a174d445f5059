"""Model fields whose values are encrypted in the database."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import models


def key_texts() -> list[str]:
    """Newest first. The file grows at its end and is looked at each time, so a running server follows a rotation."""
    if settings.ENCRYPTION_KEYS:
        return settings.ENCRYPTION_KEYS
    stat = settings.ENCRYPTION_KEY_FILE.stat()
    return _text_of(settings.ENCRYPTION_KEY_FILE, stat.st_ino, stat.st_size, stat.st_mtime_ns).split()[::-1]


@lru_cache(1)
def _text_of(file: Path, *_version: int) -> str:
    """Every turn decrypts. This cannot go stale, since any write or replacement gives the file another version."""
    return file.read_text()


def _keys() -> list[Fernet]:
    try:
        return [Fernet(key) for key in key_texts()]
    except ValueError:
        raise ImproperlyConfigured(
            "Each key in ENCRYPTION_KEYS must be 32 bytes in base64, as `openssl rand -base64 32` prints."
        ) from None


def encrypt(text: str) -> str:
    return MultiFernet(_keys()).encrypt(text.encode()).decode()


def decrypt(token: str) -> str:
    try:
        return MultiFernet(_keys()).decrypt(token).decode()
    except InvalidToken:
        raise ImproperlyConfigured(
            "This database was encrypted with another key. "
            "Restore encryption.key in DATA_DIR, or list that key in ENCRYPTION_KEYS. All machines need the same."
        ) from None


def is_under_newest_key(token: str) -> bool:
    try:
        _keys()[0].decrypt(token)
    except InvalidToken:
        return False
    return True


class EncryptedField(models.Field):
    """Holds any JSON value. Equal values encrypt differently, so it cannot be filtered on."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs["serialize"] = False  # dumpdata would print it in the clear
        super().__init__(*args, **kwargs)

    def get_internal_type(self) -> str:
        return "TextField"

    def pre_save(self, model_instance: models.Model, add: bool) -> Any:
        # Raises in a process that missed a rotation, which would save this under a key that is being retired.
        apps.get_model("agents", "KeyCheck").objects.first()
        return super().pre_save(model_instance, add)

    def get_prep_value(self, value: Any) -> str:
        return encrypt(json.dumps(value))

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return None if value is None else json.loads(decrypt(value))
