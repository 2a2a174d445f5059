"""The storage that STORAGE_URL selects. It raises StoreError, or FileNotFoundError for a file that is gone."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import boto3
from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from botocore.config import Config
from django.core.files import File
from django.db import connection
from storages.backends.s3 import S3Storage

from chatproject.core.database import release_connection
from chatproject.core.storage import StoreDown, StoreError

IN_MEMORY_BYTES = 2**20  # a larger file is fetched into a temporary one
# The silence after which a request is given up, and tried once more. The library's own would wait for minutes.
FETCH_SECONDS = 4  # somebody is waiting
OTHER_SECONDS = 15  # a store may need that to write down a large file
SILENT_SECONDS = 5  # for which files are refused at once after that, or each would wait behind the others

_CAUSES = {
    "NoSuchBucket": "there is no such bucket. Create it, or correct STORAGE_URL",
    "InvalidAccessKeyId": "it does not know the access key in STORAGE_URL",
    "SignatureDoesNotMatch": "the secret key in STORAGE_URL is wrong",
    "AccessDenied": "the key in STORAGE_URL must be allowed to list, read, write and delete there",
    "403": "it refuses the key in STORAGE_URL",  # an answer to HEAD tells no more
    "AuthorizationHeaderMalformed": "it is in another region. Add ?region=NAME to STORAGE_URL",
    "RequestTimeTooSkewed": "its clock and this machine's differ",
}


class _Clients(NamedTuple):
    resource: Any  # what the library works with
    fetcher: Any  # less patient


class Bucket(S3Storage):
    def __init__(self, *, addressing_style: str, **options: str) -> None:
        config = Config(
            s3={"addressing_style": addressing_style},
            signature_version="s3v4",
            connect_timeout=3,
            read_timeout=OTHER_SECONDS,
            retries={"mode": "standard", "total_max_attempts": 2},
            max_pool_connections=64,
            # Many stores other than Amazon's refuse the newer checksums.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        super().__init__(
            client_config=config,
            # In one request, so that a failure leaves no parts behind, which are billed and never listed.
            transfer_config=TransferConfig(multipart_threshold=2**32, use_threads=False),
            object_parameters={"ContentType": "application/octet-stream"},
            session_profile=None,  # the environment's AWS_* variables may be meant for a tool
            **options,
        )
        self._silent_until = 0.0

    def __str__(self) -> str:
        return f"{self.endpoint_url}/{self.bucket_name}/{self.location}".removesuffix("/")

    @property
    def connection(self) -> Any:
        return self._clients.resource

    @cached_property
    def _clients(self) -> _Clients:
        """All threads share them, as clients allow. Each request has a new thread, and making them takes 0.1 s."""
        session = boto3.Session(self.access_key, self.secret_key, region_name=self.region_name)
        impatient = self.client_config.merge(Config(read_timeout=FETCH_SECONDS))
        return _Clients(
            session.resource("s3", endpoint_url=self.endpoint_url, config=self.client_config),
            session.client("s3", endpoint_url=self.endpoint_url, config=impatient),
        )

    def _open(self, name: str, mode: str = "rb") -> File:
        """Fetches the whole file, so that reading it needs no network and cannot fail half-way.

        The library's own begins with HEAD, whose answer does not tell a missing file from a missing bucket.
        """
        if mode != "rb":
            return super()._open(name, mode)
        self._refuse_while_silent()
        fetch = self._clients.fetcher.get_object
        copy = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        with self._asking(), closing(fetch(Bucket=self.bucket_name, Key=self._key(name))["Body"]) as body:
            copyfileobj(body, copy, IN_MEMORY_BYTES)
        copy.seek(0)
        return File(copy, name)

    def _save(self, name: str, content: File) -> str:
        self._refuse_while_silent()
        with self._asking():
            return super()._save(name, content)

    def delete(self, name: str) -> None:
        with self._asking():
            self.bucket.Object(self._key(name)).delete()  # the library's own takes a missing bucket for success

    def exists(self, name: str) -> bool:
        with self._asking():
            return super().exists(name)

    def size(self, name: str) -> int:
        with self._asking():
            return super().size(name)

    def listdir(self, name: str) -> tuple[list[str], list[str]]:
        with self._asking():
            return super().listdir(name)

    def _key(self, name: str) -> str:
        return f"{self.location}/{name}" if self.location else name

    def _refuse_while_silent(self) -> None:
        if time.monotonic() < self._silent_until:
            raise self._error("it does not answer", StoreDown)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """The errors are worded here, since a store's own can quote the key."""
        if connection.vendor == "postgresql":
            release_connection()
        try:
            yield
            self._silent_until = 0.0
        except exceptions.ClientError as error:
            code = error.response.get("Error", {}).get("Code", "")
            if code == "NoSuchKey":
                raise FileNotFoundError(f"{self} has no such file.") from None
            kind = StoreDown if error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500 else StoreError
            raise self._error(_CAUSES.get(code, f"it answered {code[:50]!r}"), kind) from None
        except exceptions.SSLError:
            raise self._error("it has no HTTPS, or a certificate that is not trusted (see AWS_CA_BUNDLE)") from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError):
            self._silent_until = time.monotonic() + SILENT_SECONDS
            raise self._error("it does not answer", StoreDown) from None
        except exceptions.BotoCoreError as error:
            raise self._error(type(error).__name__) from None

    def _error(self, cause: str, kind: type[StoreError] = StoreError) -> StoreError:
        return kind(f"The bucket at {self} cannot be used: {cause}.")
