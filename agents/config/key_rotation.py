"""Moving every stored secret to the newest key.

No key is ever dropped here, and a value is replaced only while it is still the one that was read. So at any
moment each secret opens with a known key, and none that a running server saves meanwhile is overwritten.
"""

import os
from collections.abc import Iterator

from cryptography.fernet import Fernet
from django.apps import apps
from django.conf import settings
from django.db import models
from django.db.models.functions import Cast

from agents.models import KeyCheck
from chatproject.core.encryption import EncryptedField, decrypt, encrypt, is_under_newest_key


def add_key_to_file() -> None:
    """In place, so that the file keeps its owner and mode. The key is on disk before anything is moved to it."""
    with settings.ENCRYPTION_KEY_FILE.open("ab", buffering=0) as file:
        file.write(b"\n" + Fernet.generate_key())
        os.fsync(file.fileno())


def reencrypt_all() -> int:
    """Returns how many values were under an older key."""
    # KeyCheck goes first: from then on, a process that lacks the newest key can save no secret.
    columns = sorted(_encrypted_columns(), key=lambda column: column[0] is not KeyCheck)
    return sum(_reencrypt(model, name) for model, name in columns)


def _encrypted_columns() -> Iterator[tuple[type[models.Model], str]]:
    for model in apps.get_models():
        yield from ((model, field.name) for field in model._meta.local_fields if isinstance(field, EncryptedField))


def _reencrypt(model: type[models.Model], name: str) -> int:
    rows = model._base_manager.annotate(ciphertext=Cast(name, models.TextField())).filter(ciphertext__isnull=False)
    moved = 0
    for pk in rows.values_list("pk", flat=True):  # one value at a time, since some have megabytes
        old = rows.filter(pk=pk).values_list("ciphertext", flat=True).first()
        if old and not is_under_newest_key(old):
            new = models.Value(encrypt(decrypt(old)), models.TextField())
            moved += rows.filter(pk=pk, ciphertext=old).update(**{name: new})
    return moved
