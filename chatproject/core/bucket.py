"""The storage that STORAGE_URL selects. It raises StoreError, or FileNotFoundError for a file that is gone."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from typing import Any

from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from botocore.config import Config
from django.core.files import File
from django.db import connection
from storages.backends.s3 import S3Storage

from chatproject.core.database import release_connection
from chatproject.core.storage import StoreError

IN_MEMORY_BYTES = 2**20  # a larger file is fetched into a temporary one

_CAUSES = {
    "NoSuchBucket": "there is no such bucket. Create it, or correct STORAGE_URL",
    "InvalidAccessKeyId": "it does not know the access key in STORAGE_URL",
    "SignatureDoesNotMatch": "the secret key in STORAGE_URL is wrong",
    "AccessDenied": "the key in STORAGE_URL must be allowed to list, read, write and delete there",
    "403": "it refuses the key in STORAGE_URL",  # an answer to HEAD tells no more
    "AuthorizationHeaderMalformed": "it is in another region. Add ?region=NAME to STORAGE_URL",
    "RequestTimeTooSkewed": "its clock and this machine's differ",
}


class Bucket(S3Storage):
    def __init__(self, *, addressing_style: str, **options: str) -> None:
        config = Config(
            s3={"addressing_style": addressing_style},
            signature_version="s3v4",
            # Somebody is waiting. The defaults would keep them for five minutes.
            connect_timeout=3,
            read_timeout=15,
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
            # The environment's AWS_* variables may be meant for a tool.
            security_token=None,
            session_profile=None,
            **options,
        )

    def __str__(self) -> str:
        return f"{self.endpoint_url}/{self.bucket_name}/{self.location}".removesuffix("/")

    @cached_property
    def connection(self) -> Any:
        """One for all threads, as its client allows. Each request has a new thread, and making one takes 0.1 s."""
        return super().connection

    def _open(self, name: str, mode: str = "rb") -> File:
        """Fetches the whole file, so that reading it needs no network and cannot fail half-way.

        The library's own begins with HEAD, whose answer does not tell a missing file from a missing bucket.
        """
        if mode != "rb":
            return super()._open(name, mode)
        copy = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        with self._asking(), closing(self._object(name).get()["Body"]) as body:
            copyfileobj(body, copy, IN_MEMORY_BYTES)
        copy.seek(0)
        return File(copy, name)

    def _save(self, name: str, content: File) -> str:
        with self._asking():
            return super()._save(name, content)

    def delete(self, name: str) -> None:
        with self._asking():
            self._object(name).delete()  # the library's own takes a missing bucket for success

    def exists(self, name: str) -> bool:
        with self._asking():
            return super().exists(name)

    def size(self, name: str) -> int:
        with self._asking():
            return super().size(name)

    def listdir(self, name: str) -> tuple[list[str], list[str]]:
        with self._asking():
            return super().listdir(name)

    def _object(self, name: str) -> Any:
        return self.bucket.Object(f"{self.location}/{name}" if self.location else name)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """The errors are worded here, since a store's own can quote the key."""
        if connection.vendor == "postgresql":
            release_connection()
        try:
            yield
        except exceptions.ClientError as error:
            code = error.response.get("Error", {}).get("Code", "")
            if code == "NoSuchKey":
                raise FileNotFoundError(f"{self} has no such file.") from None
            raise self._error(_CAUSES.get(code, f"it answered {code[:50]!r}")) from None
        except exceptions.SSLError:
            raise self._error("it has no HTTPS, or a certificate that is not trusted (see AWS_CA_BUNDLE)") from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError):
            raise self._error("it does not answer") from None
        except exceptions.BotoCoreError as error:
            raise self._error(type(error).__name__) from None

    def _error(self, cause: str) -> StoreError:
        return StoreError(f"The bucket at {self} cannot be used: {cause}.")
