"""Time and memory of reading a file of the usual size, one ten times that, and one past the limit.

    python -m benchmarks.files

Each file goes through a reader process of its own, whose start is included. Needs Linux.
"""

import json
import random
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

from tests.files.samples import at, pdf, rule

WORDS = ["staff", "request", "annual", "leave", "through", "their", "manager", "before", "travelling", "abroad", "für"]
chance = random.Random(1)


def sentence() -> str:
    return " ".join(chance.choices(WORDS, k=12))


def manual(pages: int) -> bytes:
    """Each page has a heading, 36 lines and a ruled table."""
    grid = [rule(x, 600, x, 720) for x in range(50, 551, 100)] + [rule(50, y, 550, y) for y in range(600, 721, 20)]
    cells = [at(x, y, str(x * y)) for y in range(615, 720, 20) for x in range(55, 550, 100)]

    def page(number: int) -> bytes:
        lines = [at(50, 100 + 13 * line, sentence()) for line in range(36)]
        return b"".join([at(50, 60, f"Section {number}", 16), *lines, *grid, *cells])

    return pdf(*map(page, range(pages)))


def text(megabytes: float, encoding: str) -> bytes:
    block = "\n".join(sentence() for _ in range(1000)).encode(encoding)
    return block * round(megabytes * 10**6 / len(block))


def processor_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(name: str, suffix: str, data: bytes, times: int = 1) -> None:
    request = json.dumps({"size": len(data), "niceness": 0, "options": {"suffix": suffix}}).encode() + b"\n" + data
    started, processor = time.perf_counter(), processor_seconds()
    command = [sys.executable, "-m", "agents.files.reader"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        assert reader.stdin and reader.stdout
        for _ in range(times):
            reader.stdin.write(request)
            reader.stdin.flush()
            result = json.loads(reader.stdout.readline())
        seconds = time.perf_counter() - started
        (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{reader.pid}/status").read_text())
    outcome = result.get("cause") or f"{len(result['text']):,} characters"
    print(
        f"{name:<28}{len(data) / 10**6:6.2f} MB {seconds:6.2f} s {processor_seconds() - processor:6.2f} s of processor "
        f"{int(peak) // 1024:4} MB at most   {outcome}"
    )


if __name__ == "__main__":
    for pages in (50, 500, 2001):
        measure(f"PDF, {pages} pages", ".pdf", manual(pages))
    for encoding in ("utf-8", "cp1252"):
        for megabytes in (0.9, 9, 50):
            measure(f"Text, {encoding}", ".md", text(megabytes, encoding))
    measure("300 small texts in a row", ".md", text(0.1, "utf-8")[:5000], times=300)
