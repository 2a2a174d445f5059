import atexit
import gc
import logging
import os
import signal
import socket
import sys
import threading
from argparse import ArgumentParser
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError
from django.db import connection
from django.urls import get_resolver

from agents.knowledge.embedding import keep_embedding
from agents.knowledge.manual import update_manual
from agents.knowledge.supervisor import keep_reading
from agents.management.base import DatabaseCommand
from chatproject.accounts.outbox import send_queued_mail
from chatproject.core import machines, recent, storage, tracing
from chatproject.core.background import keep_doing, spawn
from chatproject.core.database import DatabaseThreads
from chatproject.file_moves import require_moved_files, warn_if_files_are_elsewhere
from conversations.chats import retention
from conversations.chats.deletion import finish_interrupted_deletions
from conversations.triggers import backlog, firing, outcomes
from conversations.turns import approvers
from conversations.turns.clients import sweep as client_sweep

logger = logging.getLogger(__name__)

BACKLOG = 2048  # Daphne's own 50 drops connections when hundreds of clients come back at once
# A database thread gives up the GIL at each statement. At Python's 5 ms, it waits that long for a busy event loop.
SWITCH_SECONDS = 0.001
LAST_THREADS_SECONDS = 2  # replies are saved by then, and a transaction that is cut off is undone

# Work that nobody watches, and the seconds between two looks for it.
SWEEPS: list[tuple[Callable[[], Awaitable[object]], float]] = [
    (approvers.sweep_requests, approvers.SWEEP_SECONDS),
    (firing.fire_due, firing.SWEEP_SECONDS),
    (backlog.start_queued, backlog.SWEEP_SECONDS),
    (outcomes.follow_runs, outcomes.SWEEP_SECONDS),
    (client_sweep.sweep_client_turns, client_sweep.SWEEP_SECONDS),
    (retention.sweep_abandoned_chats, retention.SWEEP_SECONDS),
    (recent.sweep_recent, recent.SWEEP_SECONDS),
]


class Command(DatabaseCommand):
    help = "Serve the pages, the APIs and static files from one Daphne process."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=5070)

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        self.check()  # call_command skips it
        listener = _listen(host, port)
        _join_other_machines()
        update_manual()
        connection.close()
        # Imported late: it installs Twisted's reactor, which `--help` and a bad port have no need of.
        from chatproject.asgi import application
        from chatproject.serving.server import ChatServer

        get_resolver().url_patterns  # noqa: B018 - import every view now rather than in the first request
        for name in ("chatproject", "conversations"):
            logging.getLogger(name).setLevel(logging.INFO)
        if tracing.is_tracing():
            tracing.provider()  # likewise
        _allow_many_sockets()
        _calm_garbage_collector()
        sys.setswitchinterval(SWITCH_SECONDS)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        server = ChatServer(application, listener, partial(self._announce, address))
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda *_: server.loop.call_soon_threadsafe(server.shut_down))
        server.loop.call_soon(_start_background_work, address)
        server.run()
        _limit_wait_for_threads()
        machines.leave()

    def _announce(self, address: str) -> None:
        self.stdout.write(f"Agent Chat is at {address}/")
        self.stdout.flush()


def _join_other_machines() -> None:
    try:
        if settings.BUCKET:
            require_moved_files()
        machines.join()
        warn_if_files_are_elsewhere()
    except storage.StoreDown as error:
        if not machines.knows_bucket():
            raise CommandError(str(error)) from None
        logger.error("%s The server starts all the same, since chats do without it.", error)
    except (ImproperlyConfigured, OSError) as error:
        raise CommandError(str(error)) from None


def _start_background_work(address: str) -> None:
    spawn(finish_interrupted_deletions())
    spawn(keep_embedding())
    spawn(keep_reading())
    for work, every_seconds in SWEEPS:
        spawn(keep_doing(work, every_seconds))
    spawn(keep_doing(partial(DatabaseThreads("beat", 1).query, machines.beat), machines.BEAT_SECONDS))
    if settings.BUCKET:
        spawn(keep_doing(storage.sweep_discarded, storage.SWEEP_SECONDS))
        spawn(keep_doing(partial(storage.page_files.query, machines.renew_bucket_mark), machines.BEAT_SECONDS))
    if settings.EMAIL_URL:
        spawn(keep_doing(partial(send_queued_mail, settings.PUBLIC_URL or address), every_seconds=1))


def _limit_wait_for_threads() -> None:
    """Python waits for them before it exits, and one that is in `async_to_sync` waits for the stopped loop for ever."""
    deadline = threading.Timer(LAST_THREADS_SECONDS, os._exit, [0])
    deadline.daemon = True
    deadline.start()
    atexit.register(deadline.cancel)  # the threads have ended, and exporting the last traces may take longer


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {host} port {port}: {error}. Choose another with --port.") from error
    # Connections inherit this. Without it a small frame waits up to 40 ms for the last one's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _calm_garbage_collector() -> None:
    """A full collection stops every stream, and would mostly walk what was imported."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000, 10, 10)


def _allow_many_sockets() -> None:
    """Each stream takes two, and the usual soft limit is 1,024 or 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
