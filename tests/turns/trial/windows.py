"""The moments at which a server is struck. It signals itself just before or after a chosen commit.

A transaction is known by what it writes, so the product needs no hooks, and the signal is a real one.
"""

import faulthandler
import json
import os
import re
import signal
import time
from dataclasses import asdict, dataclass

from django.db.backends.base.base import BaseDatabaseWrapper

_CLOSES_REQUEST = r'UPDATE "conversations_approvalrequest" SET "state"'
_DECIDES = r'UPDATE "conversations_auditrecord" SET .*"decided_at"'

TRANSACTIONS = {
    "request": r'INSERT INTO "conversations_approvalrequest"',
    "decision under a rule": _CLOSES_REQUEST,
    "owner's decision": rf"\A(?![\s\S]*{_CLOSES_REQUEST})[\s\S]*{_DECIDES}",
    "resumption": r'UPDATE "conversations_turn" SET "user_id"',
    "call's record": r"INSERT INTO \"conversations_toolrun\".*'unknown'",
    "call's result": r"INSERT INTO \"conversations_toolrun\".*'ok'",
    "claim of a time": r'UPDATE "conversations_trigger" SET "next_at"',
    "delivery": r"INSERT INTO \"conversations_triggerrun\".*'webhook'",
    "any write": r"(?m)^(INSERT|UPDATE)",
}
# The other half of a race gets this long to read what the first is about to change.
CONTESTED = re.compile("|".join([_CLOSES_REQUEST, _DECIDES, TRANSACTIONS["claim of a time"], TRANSACTIONS["delivery"]]))
CONTEST_SECONDS = 0.02


@dataclass(frozen=True)
class Aim:
    signal: int
    side: str  # "before" or "after" the commit
    transaction: str

    def __str__(self):
        return f"{self.side} {self.transaction}"

    def arm(self, folder):
        (folder / "draft").write_text(json.dumps(asdict(self)))
        (folder / "draft").rename(folder / "aim")


class Statements(list):
    def __call__(self, execute, sql, params, many, context):
        self.append(f"{sql} {[str(each) for each in params or ()]}")
        return execute(sql, params, many, context)


class Tripwire:
    """Lives in each server. Of two that reach the moment, the one that renames the file is struck."""

    def __init__(self, folder):
        self.folder = folder

    def install(self):
        set_autocommit, commit = BaseDatabaseWrapper.set_autocommit, BaseDatabaseWrapper.commit

        def begin(connection, *args, **kwargs):
            connection.execute_wrappers[:] = [Statements()]
            set_autocommit(connection, *args, **kwargs)

        def commit_or_die(connection):
            statements = "\n".join(connection.execute_wrappers[0])
            if CONTESTED.search(statements):
                time.sleep(CONTEST_SECONDS)
            self._strike("before", statements)
            commit(connection)
            self._strike("after", statements)

        BaseDatabaseWrapper.set_autocommit, BaseDatabaseWrapper.commit = begin, commit_or_die

    def _strike(self, side, statements):
        path = self.folder / "aim"
        try:
            aim = Aim(**json.loads(path.read_text()))
            if aim.side != side or not re.search(TRANSACTIONS[aim.transaction], statements):
                return
            path.rename(self.folder / f"struck-{os.getpid()}")
        except FileNotFoundError:
            return
        os.kill(os.getpid(), aim.signal)
        if aim.signal == signal.SIGTERM:
            faulthandler.dump_traceback_later(60)  # tells where a shutdown hangs
            time.sleep(CONTEST_SECONDS)  # so that the shutdown begins here
