"""The process that reads files, one after another.

For each it takes a line of JSON and then the file's bytes on stdin, and answers with a line of JSON on stdout.
"""

import base64
import json
import math
import os
import sys
import time
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Any

from agents.files.formats import reader_for
from agents.files.results import Content, Options, Unreadable, check_length

MEMORY_BYTES = 768 * 2**20  # enough for the largest image that is allowed
TABLE_MEMORY_BYTES = 2 * 2**30  # and for the most cells
TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
CPU_SECONDS = 60  # unlike a limit by the clock, it refuses the same files however busy the machine is


def read(data: bytes, options: Options) -> Content:
    from agents.files import images

    if not data:
        raise Unreadable("empty")
    if image := images.opened(data):
        if not options.sees_images:
            raise Unreadable("needs_vision")
        return images.read_image(image)
    content = reader_for(data, options.suffix)(data, options)
    if not content.text.strip() and not content.tables:
        raise Unreadable("no_text")
    check_length(len(content.text))
    return content


def limit_this_process(cpu_seconds: int = 15, niceness: int = 5, memory_bytes: int = MEMORY_BYTES) -> None:
    """The processor time counts from now, so a process that does several jobs calls this before each."""
    if sys.platform == "linux":
        import resource

        os.nice(max(0, niceness - os.nice(0)))
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, TABLE_MEMORY_BYTES))
        _, hard_limit = resource.getrlimit(resource.RLIMIT_CPU)
        resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(time.process_time()) + cpu_seconds, hard_limit))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _result(data: bytes, options: Options) -> dict[str, Any]:
    try:
        content = read(data, options)
    except Unreadable as problem:
        return {"cause": problem.cause, "limit": problem.limit}
    except (MemoryError, RecursionError):
        return {"cause": "too_complex"}
    except ImportError:
        raise  # the installation's fault, which the server logs
    except Exception:  # parsers raise all kinds of things at a broken file
        return {"cause": "damaged"}
    parquets = [base64.b64encode(each).decode() for each in content.parquets]
    return asdict(content) | {"image": base64.b64encode(content.image).decode(), "parquets": parquets}


def _serve() -> None:
    while line := sys.stdin.buffer.readline():
        request = json.loads(line)
        memory_bytes = TABLE_MEMORY_BYTES if request["options"]["suffix"] in TABLE_SUFFIXES else MEMORY_BYTES
        limit_this_process(CPU_SECONDS, request["niceness"], memory_bytes)
        with redirect_stdout(sys.stderr):  # some parsers print their warnings
            result = _result(sys.stdin.buffer.read(request["size"]), Options(**request["options"]))
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    _serve()
