"""A private SeaweedFS, with all its ports on loopback and its telemetry off."""

import json
import signal
import socket
from contextlib import suppress
from pathlib import Path

from botocore.exceptions import BotoCoreError, ClientError
from django.core.files.base import ContentFile

from chatproject.core.bucket import Bucket
from chatproject.core.storage_url import bucket_options
from tests.support.backends import Backend, find_program
from tests.support.waiting import free_port


class SeaweedFS(Backend):
    """An S3-compatible store with one bucket, which only `url`'s key opens."""

    stop_signal = signal.SIGKILL  # it would spend seconds on a goodbye
    BUCKET, ACCESS_KEY = "files", "AGENTCHATTESTKEY"
    PORTS = ("master.port", "volume.port", "filer.port", "s3.port")

    @property
    def url(self):
        return f"http://{self.ACCESS_KEY}:{self.secret}@127.0.0.1:{self.port}/{self.BUCKET}"

    def prepare(self):
        self.secret = f"{self.password}/+=@:#?&"
        key = {"accessKey": self.ACCESS_KEY, "secretKey": self.secret}
        identity = {"name": "tests", "credentials": [key], "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.ports = {name + kind: free_port() for name in self.PORTS for kind in ("", ".grpc")}
        self.ports["s3.port"] = self.port

    def command(self):
        options = self.ports | {"dir": ".", "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false"}
        options |= {"s3": "true", "s3.config": "s3.json", "s3.port.iceberg": 0, "master.peers": "none"}
        options |= {"filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock"}
        options |= {"master.volumeSizeLimitMB": 256, "volume.max": 64, "volume.minFreeSpace": "100MiB"}
        return [find_program("weed"), "server", *(f"-{name}={value}" for name, value in options.items())]

    def stop(self):
        super().stop()
        for port in self.ports.values():
            for leftover in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):  # no option moves these
                leftover.unlink()

    def is_up(self):
        bucket = Bucket(**bucket_options(self.url))
        with suppress(BotoCoreError, ClientError, OSError):
            socket.create_connection(("127.0.0.1", self.port)).close()  # boto3 would wait before it tried again
            bucket.bucket.create()
            bucket.delete(bucket.save("trial", ContentFile(b"trial")))
            return True
