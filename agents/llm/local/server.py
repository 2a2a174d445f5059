"""The child process that serves a model: `python -m agents.llm.local.server FILE CONTEXT_TOKENS`.

It reads its API key from stdin, prints its address once it is ready, and exits when stdin closes.
"""

import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import xllamacpp

# Chats answered at once; more wait their turn. Each reserves the memory for a whole context.
SLOTS = 4


def parameters(file: Path, context_tokens: int, api_key: str) -> xllamacpp.CommonParams:
    params = xllamacpp.CommonParams()
    params.model.path = str(file)
    params.model_alias = {file.stem}
    params.hostnames, params.port = ["127.0.0.1"], 0
    params.api_keys = [api_key]
    params.cors_origins, params.cors_credentials = "", False
    params.ui = params.endpoint_slots = False
    params.offline = True
    params.n_parallel, params.n_ctx = SLOTS, SLOTS * context_tokens
    params.cache_ram_mib = 256  # for earlier prompts; the default is 8 GB
    # Its threads spin while they wait for each other, so it crawls when they outnumber the free cores.
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = min(max((os.cpu_count() or 1) // 2, 1), 8)
    params.verbosity = 1  # errors only
    return params


def exit_with_parent() -> None:
    # The system closes the pipe however the parent ends, kill -9 included.
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(0)


def serve(parameters_for: Callable[[str], xllamacpp.CommonParams]) -> None:
    """`parameters_for` is given the API key."""
    api_key = sys.stdin.readline().strip()
    threading.Thread(target=exit_with_parent, daemon=True).start()
    with os.fdopen(os.dup(1), "w") as to_parent:
        os.dup2(2, 1)  # llama.cpp may print too
        server = xllamacpp.Server(parameters_for(api_key))
        print(server.listening_address, file=to_parent)
    threading.Event().wait()


if __name__ == "__main__":
    serve(lambda api_key: parameters(Path(sys.argv[1]), int(sys.argv[2]), api_key))
