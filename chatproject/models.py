from django.db import models


class FirstRun(models.Model):
    """One row once `start` has set this database up, so that what staff delete or rename stays that way."""

    finished_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return "first run"


class Receipt(models.Model):
    """What a request with a repeat key came to. See chatproject/core/repeats.py."""

    id = models.CharField(primary_key=True, max_length=64)  # a keyed hash of the user, the key and the request
    result = models.TextField()  # encrypted
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.id


class DiscardedFile(models.Model):
    """A file that is still to be deleted from the bucket. See chatproject/core/storage.py."""

    name = models.CharField(primary_key=True, max_length=100)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class Machine(models.Model):
    """Where servers run, and how the last of them was set up. See chatproject/core/machines.py."""

    name = models.TextField(primary_key=True)  # its host and its data directory
    secret_key_digest = models.CharField(max_length=16)
    bucket = models.TextField()  # its address, or empty
    beats = models.BigIntegerField(default=0)
    settings = models.JSONField()
    seen_at = models.DateTimeField()  # by the database's clock

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
