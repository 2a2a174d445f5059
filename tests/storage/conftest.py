import asyncio
import os
import threading
import uuid
from contextlib import contextmanager
from functools import cache

import pytest
from botocore.loaders import create_loader
from django.core.files.storage import default_storage
from django.db import connection

from chatproject.core.bucket import Bucket
from chatproject.core.storage_url import bucket_options
from tests.support.backends import find_program
from tests.support.seaweed import SeaweedFS


@pytest.fixture(scope="session")
def one_loader():
    """Or each Bucket would read the description of S3 again, which takes longer than most of these tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("botocore.session.create_loader", cache(create_loader))
        yield


@pytest.fixture(scope="session")
def seaweed(one_loader):
    if not find_program("weed") and not os.environ.get("CI"):
        pytest.skip("needs SeaweedFS")
    with SeaweedFS() as running:
        yield running


@pytest.fixture
def storage_url(seaweed):
    """An empty folder of the bucket."""
    return f"{seaweed.url}/{uuid.uuid4().hex}"


@pytest.fixture
def use_storage(settings, tmp_path, monkeypatch):
    """Sets STORAGE_URL for this process. The test fails if the bucket is asked where that would hold others up."""
    asking, misplaced = Bucket._asking, []

    @contextmanager
    def watched(bucket):
        thread = threading.current_thread().name
        is_shared = thread.startswith(("reads", "writes", "shared", "asyncio")) or asyncio._get_running_loop()
        if is_shared or connection.in_atomic_block:
            misplaced.append(thread)
        with asking(bucket):
            yield

    def use(url):
        settings.BUCKET = bucket_options(url)
        backend = "chatproject.core.bucket.Bucket" if url else "django.core.files.storage.FileSystemStorage"
        settings.STORAGES = settings.STORAGES | {"default": {"BACKEND": backend, "OPTIONS": settings.BUCKET}}
        return default_storage

    settings.DATA_DIR, settings.MEDIA_ROOT = tmp_path, tmp_path / "uploads"
    monkeypatch.setattr(Bucket, "_asking", watched)
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    yield use
    assert misplaced == []


@pytest.fixture
def bucket(use_storage, storage_url):
    return use_storage(storage_url)
