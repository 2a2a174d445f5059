"""`manage.py` in a process of its own, forked from one that has already imported the large libraries.

Those imports are two thirds of a command's start. None of the project is loaded before the fork.
"""

import multiprocessing
import os
import sys

LIBRARIES = [
    *("aiohttp", "httpx2", "jsonschema", "markdown_it", "mcp", "openai", "openai.resources", "psycopg", "rich.console"),
    *("django.contrib.admin", "django.core.management", "django.test", "twisted.web.http", "yaml"),
]

forks = multiprocessing.get_context("forkserver")
forks.set_forkserver_preload(LIBRARIES)


class Fork:
    """What tests use of `subprocess.Popen`. The standard streams are paths."""

    def __init__(self, args, env, stdin, stdout, stderr):
        self._process = forks.Process(target=_manage, args=(args, dict(env), stdin, stdout, stderr))
        self._process.start()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.poll() is not None, f"still running after {timeout} s"
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)


def write_to(stdout, stderr):
    for number, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)


def _manage(args, env, stdin, stdout, stderr):
    os.environ.clear()
    os.environ.update(env)
    os.dup2(os.open(stdin, os.O_RDONLY), 0)
    write_to(stdout, stderr)
    sys.stdin, sys.argv = os.fdopen(0, closefd=False), ["manage.py", *args]

    from chatproject.cli import main

    main()
