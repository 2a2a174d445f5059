"""Two server processes on one database, and striking them down."""

import signal
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import httpx2
from django.db.models import F
from django.utils import timezone

from conversations.models import ApprovalRequest, Status, Turn
from conversations.models.turn import HEARTBEAT_TIMEOUT
from tests.support.api import _TLS
from tests.support.servers import command_environment
from tests.support.waiting import eventually, free_port
from tests.turns.test_faults import FAULTS
from tests.turns.trial.nursery import Nursery

UNLIMITED = dict.fromkeys(["MAX_RUNNING_TURNS_PER_USER", "MAX_TURNS_PER_MINUTE"], 0)
# Only what would never happen takes this long. In a long run, strike after strike can set one turn back.
PATIENCE_SECONDS = 200 + FAULTS


@dataclass
class Server:
    port: int
    pid: int = 0
    is_up: bool = False

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"


class Pair:
    def __init__(self, folder):
        self.folder = folder
        self.nursery = Nursery(folder, command_environment(**UNLIMITED))
        self.servers = [Server(free_port()), Server(free_port())]
        self.strikes = Counter()
        self.turns_running = 0  # in either server, summed over the strikes

    def start(self, servers, grace_seconds):
        for server in servers:
            server.pid, _ = self.nursery.order("start", server.port, grace_seconds)
        for server in servers:
            server.is_up = eventually(partial(self._answers, server), PATIENCE_SECONDS, longest_pause=0.1)

    def _answers(self, server):
        assert not self._has_ended(server), self.log()[-3000:]
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{server.url}/api/chat/health", verify=_TLS, trust_env=False).is_success

    def _has_ended(self, server):
        return self.nursery.order("look", server.port)[1] is not None

    def struck(self):
        """The server that has met the aim, if one has."""
        return [server for server in self.servers if (self.folder / f"struck-{server.pid}").exists()]

    def kill_both(self):
        for server in self.servers:
            self.nursery.order("kill", server.port)

    def bury(self, struck, number, moment):
        for server in struck:
            server.is_up = False
            (self.folder / f"struck-{server.pid}").unlink(missing_ok=True)
        self.turns_running += Turn.objects.filter(status=Status.RUNNING).count()
        eventually(lambda: all(map(self._has_ended, struck)), PATIENCE_SECONDS, f"a server goes on after {moment}")
        self.strikes[signal.Signals(number).name, moment] += 1
        _let_the_timeout_pass()

    def log(self):
        return (self.folder / "servers.log").read_text()


def _let_the_timeout_pass():
    """For all turns, so those of the server that lives are now and then taken for dead too, as after a stall.

    Row by row, since one statement would take its locks in an order of its own.
    """
    running = Turn.objects.filter(status=Status.RUNNING)
    for pk in running.values_list("pk", flat=True):
        running.filter(pk=pk).update(heartbeat_at=F("heartbeat_at") - 2 * HEARTBEAT_TIMEOUT)
    watched = ApprovalRequest.objects.exclude(state="waiting").filter(due_at__gt=timezone.now())
    for pk in watched.values_list("pk", flat=True):
        watched.filter(pk=pk).update(due_at=F("due_at") - HEARTBEAT_TIMEOUT)
