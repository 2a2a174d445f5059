"""Starts `manage.py serve` hundreds of times, as forks of a process that has only imported the project."""

import gc
import importlib
import multiprocessing
import os
import sys
import threading

import django

from tests.support.forks import forks, write_to
from tests.turns.trial.windows import Tripwire

# What a server imports when it starts, or in its first turn.
MODULES = [
    *("chatproject.management.commands.serve", "chatproject.urls"),
    *("agents.rules.verdicts", "agents.tools.mcp.source", "chatproject.serving.routing"),
    *("anyio._backends._asyncio", "httpcore2", "twisted.internet.asyncioreactor", "twisted.internet.ssl", "uvloop"),
]
SWEEP_SECONDS = 0.3  # also makes the two servers' sweeps meet far more often


class Nursery:
    def __init__(self, folder, env):
        self._pipe, theirs = forks.Pipe()
        self._lock = threading.Lock()
        self._process = forks.Process(target=_take_orders, args=(theirs, folder, env))
        self._process.start()

    def order(self, verb, port, *args):
        with self._lock:
            self._pipe.send((verb, port, args))
            return self._pipe.recv()

    def close(self):
        self._pipe.close()
        self._process.join()


def _take_orders(pipe, folder, env):
    os.environ.clear()
    os.environ.update(env)
    write_to(folder / "servers.log", folder / "servers.log")
    django.setup()
    serve, *_ = map(importlib.import_module, MODULES)
    serve.SWEEPS[:] = [(work, SWEEP_SECONDS) for work, _ in serve.SWEEPS]
    Tripwire(folder).install()
    gc.freeze()
    servers = {}
    try:
        while True:
            verb, port, args = pipe.recv()
            if verb == "start":
                servers[port] = multiprocessing.get_context("fork").Process(target=_serve, args=(port, *args))
                servers[port].start()
            elif verb == "kill":
                servers[port].kill()
            pipe.send((servers[port].pid, servers[port].exitcode))
    except EOFError:  # the trial is over, however it ended
        for server in servers.values():
            server.kill()


def _serve(port, grace_seconds):
    from django.conf import settings

    from chatproject.cli import main

    settings.SHUTDOWN_GRACE_SECONDS = grace_seconds
    sys.argv = ["manage.py", "serve", "--port", str(port)]
    main()
