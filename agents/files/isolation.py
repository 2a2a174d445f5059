"""Reads files in other processes, so that no file can stall, bloat or crash the server."""

import base64
import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self
from weakref import WeakValueDictionary

from django.conf import settings
from django.core.files import File

from agents.files.results import Content, Omission, Options, Page, Unreadable
from agents.files.tables.description import load_table
from chatproject.core.text import storable_json

logger = logging.getLogger(__name__)

READ_SECONDS = 120  # on Linux the reader also limits its own memory and processor time
BACKGROUND_READ_SECONDS = 1200  # it gets only the time that chats leave
RUN_SECONDS = 60
WAIT_SECONDS = 30
# What Python needs in order to start. The server's secrets stay out of a process that parses strangers' files.
_INHERITED = ("HOME", "APPDATA", "SYSTEMROOT", "PYTHONHOME", "PYTHONPATH", "LD_LIBRARY_PATH")

# Each user takes at most one of the places, so that one person's slow files keep nobody else waiting.
_places = threading.Semaphore(2)
_user_places: WeakValueDictionary[int, threading.Semaphore] = WeakValueDictionary()
_user_places_lock = threading.Lock()
# For async code to call `read_isolated` on. They mostly wait for a place, which the event loop's own threads must not.
reading_threads = ThreadPoolExecutor(64, thread_name_prefix="file-reading")


def read_isolated(
    user_id: int,
    file: File,
    sees_images: bool = False,
    language: str = "",
    encoding: str = "",
    for_chat: bool = False,
) -> Content:
    """Read a file that a user is waiting for. Raises Unreadable."""
    with _user_places_lock:
        own_place = _user_places.setdefault(user_id, threading.Semaphore())
    with _holding(own_place), _holding(_places), Reader() as reader:
        return reader.read(file, sees_images=sees_images, language=language, encoding=encoding, for_chat=for_chat)


@contextmanager
def _holding(place: threading.Semaphore) -> Iterator[None]:
    if not place.acquire(timeout=WAIT_SECONDS):
        raise Unreadable("busy")
    try:
        yield
    finally:
        place.release()


class Reader:
    """One process for a row of files, used by one thread. After a file that ends it, the next gets a new one.

    In the background it has the lowest priority, and takes none of the places that uploads wait for.
    """

    def __init__(self, in_background: bool = False) -> None:
        self._niceness = 19 if in_background else 5
        self._seconds = BACKGROUND_READ_SECONDS if in_background else READ_SECONDS
        self._process: subprocess.Popen | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def read(
        self, file: File, sees_images: bool = False, language: str = "", encoding: str = "", for_chat: bool = False
    ) -> Content:
        """Raises Unreadable."""
        language = language or settings.FILES_LANGUAGE
        options = Options(Path(file.name or "").suffix.lower()[:20], sees_images, language, encoding, for_chat)
        result = self._answer(file, options)
        if result.get("cause") == "too_complex":
            self.close()  # it may have kept the memory, which the next file would then lack
        if "cause" in result:
            raise Unreadable(**result)
        return _content(result)

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._errors.close()
            self._folder.cleanup()
            self._process = None

    def _answer(self, file: File, options: Options) -> dict[str, Any]:
        if self._process and self._process.poll() is not None:
            self.close()  # it ended between two files, through no fault of this one
        process = self._process or self._start()
        assert process.stdin and process.stdout
        request = {"size": file.size, "niceness": self._niceness, "options": asdict(options)}
        deadline = threading.Timer(self._seconds, process.kill)
        deadline.daemon = True
        deadline.start()
        try:
            with suppress(BrokenPipeError):
                process.stdin.write(json.dumps(request).encode() + b"\n")
                process.stdin.writelines(file.chunks())
                process.stdin.flush()
            line = process.stdout.readline()
        except BaseException:
            self.close()  # it has part of a file
            raise
        finally:
            deadline.cancel()
        if line.endswith(b"\n"):
            return json.loads(line)
        # Out of time, or native code was denied memory.
        self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - 500))
        logger.warning("The file reader ended with %s: %r", process.wait(), self._errors.read())
        return {"cause": "too_complex"}

    def _start(self) -> subprocess.Popen:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115  # a pipe that nobody empties would block the process
        self._folder = tempfile.TemporaryDirectory()
        self._process = subprocess.Popen(
            **_launch(self._folder.name, "agents.files.reader"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
        )
        return self._process


def _content(result: dict[str, Any]) -> Content:
    fields = storable_json(result)
    fields["image"] = base64.b64decode(fields["image"])
    fields["pages"] = [Page(**each) for each in fields["pages"]]
    fields["omissions"] = [Omission(**each) for each in fields["omissions"]]
    fields["tables"] = [load_table(each) for each in fields["tables"]]
    fields["parquets"] = [base64.b64decode(each) for each in fields["parquets"]]
    return Content(**fields)


def run_isolated(module: str, data: bytes, stop: Future[None] | None = None) -> bytes:
    """What the module prints when it is run with `data` as its input. Raises Unreadable.

    Another thread ends the process by cancelling `stop`.
    """
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(**_launch(folder, module), **pipes) as process:
        if stop:
            stop.add_done_callback(lambda _: process.kill())
        try:
            output, errors = process.communicate(data, RUN_SECONDS)
        except subprocess.TimeoutExpired:
            raise Unreadable("too_complex") from None
        finally:
            process.kill()
    if process.returncode:  # out of processor time, or native code was denied memory
        if not (stop and stop.cancelled()):
            logger.warning("%s ended with %s: %r", module, process.returncode, errors[-500:])
        raise Unreadable("too_complex")
    return output


def _launch(folder: str, module: str) -> dict[str, Any]:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment["TMPDIR"] = folder  # ours to remove, since a process that is killed cannot
    return {"args": [sys.executable, "-m", module], "cwd": settings.IMPORT_ROOT, "env": environment}
