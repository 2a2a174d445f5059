"""Keeps one child process serving the local model for as long as this process lives."""

import asyncio
import secrets
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from django.conf import settings
from django.utils.translation import gettext as _

from agents.llm.config import Endpoint
from agents.llm.local.files import LocalModelError, model_file
from chatproject.core.environment import child_environment

DEFAULT_CONTEXT_TOKENS = 4096
LOAD_SECONDS = 600  # enough to read a large model from a slow disk


class ServerProcess:
    """A child that is ready for requests. Making one blocks until it is, or raises LocalModelError."""

    def __init__(self, module: str, *arguments: str) -> None:
        command = [sys.executable, "-m", module, *arguments]
        api_key = secrets.token_urlsafe(32)
        with tempfile.TemporaryFile() as log:
            # In a session of its own, Ctrl-C does not reach it while replies are still finishing.
            self.child = subprocess.Popen(
                command,
                bufsize=0,
                cwd=settings.IMPORT_ROOT,
                env=child_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
            address = self._await_address(api_key)
            if not address:
                self.stop()
                log.seek(0)
                raise self._failure(log.read().decode(errors="replace"))
        self.endpoint = Endpoint(f"{address}/v1", api_key, direct=True)

    def stop(self) -> None:
        self.child.kill()
        with self.child:  # closes the pipes and waits
            pass

    def _await_address(self, api_key: str) -> str:
        assert self.child.stdin and self.child.stdout
        deadline = threading.Timer(LOAD_SECONDS, self.child.kill)
        deadline.start()
        with suppress(BrokenPipeError):
            self.child.stdin.write(f"{api_key}\n".encode())
        address = self.child.stdout.readline().decode().strip()
        deadline.cancel()
        return address

    def _failure(self, log: str) -> LocalModelError:
        return LocalModelError(
            _("The local model did not start (%(cause)s). Check LOCAL_MODEL and the free memory.")
            % {"cause": log.strip().partition("\n")[0] or f"exit status {self.child.returncode}"}
        )


class ModelProcess(ServerProcess):
    def __init__(self, context_tokens: int) -> None:
        super().__init__("agents.llm.local.server", str(model_file()), str(context_tokens))
        self.context_tokens = context_tokens

    def serves(self, context_tokens: int) -> bool:
        return self.child.poll() is None and self.context_tokens >= context_tokens


# One thread, so chats that begin together share one child, and a caller that gives up strands none.
_keeper = ThreadPoolExecutor(1, thread_name_prefix="local-model")
_running: ModelProcess | None = None


async def endpoint(context_tokens: int | None) -> Endpoint:
    """Where the local model answers. Starts it on first use, after it died, and when staff enlarge its context."""
    return await asyncio.wrap_future(_keeper.submit(_keep_running, context_tokens or DEFAULT_CONTEXT_TOKENS))


def _keep_running(context_tokens: int) -> Endpoint:
    global _running
    if _running is None or not _running.serves(context_tokens):
        if _running:
            _running.stop()
        _running = ModelProcess(context_tokens)
    return _running.endpoint
