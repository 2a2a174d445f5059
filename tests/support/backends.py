"""Private PostgreSQL and Redis servers on free loopback ports, removed on exit."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support.waiting import eventually, free_port


def find_program(name):
    # Debian keeps servers off the PATH.
    return (
        shutil.which(name)
        or shutil.which(name, path="/usr/sbin")
        or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    )


class Backend:
    stop_signal = signal.SIGTERM
    user = None

    def __enter__(self):
        self.port, self.password = free_port(), secrets.token_hex(12)
        self.folder = Path(tempfile.mkdtemp(prefix="agentchat-backend-"))
        self.prepare()
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command(), cwd=self.folder, user=self.user, stdout=log, stderr=log)
        eventually(self.is_up, 60)

    def is_up(self):
        return subprocess.run(self.ping(), capture_output=True).returncode == 0

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()


class Postgres(Backend):
    stop_signal = signal.SIGINT  # does not wait for clients to leave
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    @property
    def url(self):
        return f"postgresql://agentchat:{self.password}@127.0.0.1:{self.port}/postgres"

    def prepare(self):
        (self.folder / "password").write_text(self.password)
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["--username=agentchat", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "--encoding=UTF8"]
        command = [find_program("initdb"), "data", "--locale=C.UTF-8", *options]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def command(self):
        return [find_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]

    def ping(self):
        return [find_program("pg_isready"), "-h", "127.0.0.1", "-p", str(self.port)]


class Redis(Backend):
    @property
    def url(self):
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def command(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--requirepass", self.password]
        return [find_program("redis-server"), *options]

    def ping(self):
        return [find_program("redis-cli"), "-p", str(self.port), "ping"]
