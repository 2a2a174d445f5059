"""Calls a function in a process of its own. Busy Python in a thread would slow every stream of this one."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from django.conf import settings

from chatproject.core.environment import child_environment

T = TypeVar("T")


def in_child(function: Callable[..., T], *arguments: Any, niceness: int = 0) -> T:
    """This blocks. The function's module must be importable without Django's settings."""
    with subprocess.Popen(
        [sys.executable, "-m", __name__, str(niceness)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=settings.IMPORT_ROOT,
        env=child_environment(),
    ) as child:
        assert child.stdin and child.stdout
        pickle.dump((function, arguments), child.stdin)
        child.stdin.close()
        try:
            # From the pipe, so that large arrays are neither held twice nor copied while other threads wait.
            return pickle.load(child.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise subprocess.CalledProcessError(child.wait(), child.args) from None


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(int(sys.argv[1]))
    called, given = pickle.load(sys.stdin.buffer)
    pickle.dump(called(*given), sys.stdout.buffer, protocol=5)
