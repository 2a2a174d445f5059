"""Uploads and downloads through a real server, with its files on the disk and in a SeaweedFS on loopback.

python -m benchmarks.storage

It needs `weed` on the PATH. An upload's time includes reading the file, which is text.
"""

import os
import re
import statistics
import time
from pathlib import Path

import httpx2

from benchmarks.installation import Person, installation

SIZES = {"10 KB": 10_000, "1 MB": 10**6, "10 MB": 10**7}
REPEATS = 5
LINE = b"The tide turns at noon, and the boats come in.\n"


def measure(client, agent, size):
    """The median milliseconds of an upload and of a download."""
    data, uploads, downloads = LINE * (size // len(LINE)), [], []
    for _repeat in range(REPEATS):
        began = time.perf_counter()
        sent = client.post("/api/attachments", data={"agent": agent.slug}, files={"file": ("tides.txt", data)})
        stored, uploaded = sent.raise_for_status().json(), time.perf_counter()
        assert client.get(stored["url"]).content == data
        uploads.append(uploaded - began)
        downloads.append(time.perf_counter() - uploaded)
        client.delete(f"/api/attachments/{stored['id']}").raise_for_status()
    return statistics.median(uploads) * 1000, statistics.median(downloads) * 1000


def main():
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with installation() as place:
        from tests.support.seaweed import SeaweedFS

        person, agent = Person("uploader"), place.agent("http://127.0.0.1:9/v1")
        with SeaweedFS() as store:
            for kind, url in {"disk": "", "bucket": store.url}.items():
                port, (pid,) = place.serve(STORAGE_URL=url)
                kilobytes = int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
                print(f"{kind}: {kilobytes / 1024:.0f} MB of memory after the start")
                address = f"http://127.0.0.1:{port}"
                with httpx2.Client(base_url=address, headers=person.by_token, timeout=120, trust_env=False) as client:
                    for name, size in SIZES.items():
                        upload, download = measure(client, agent, size)
                        print(f"  {name:>6}: upload {upload:5.0f} ms, download {download:4.0f} ms")


if __name__ == "__main__":
    main()
