"""The child process that serves the local embedder: `python -m agents.llm.local.embedding_server FILE NICENESS`."""

import os
import sys
from pathlib import Path

import xllamacpp

from agents.llm.local import server

MAX_TOKENS = 2048  # of one text, which has to fit one batch


def parameters(api_key: str) -> xllamacpp.CommonParams:
    params = server.parameters(Path(sys.argv[1]), MAX_TOKENS, api_key)
    params.embedding = True
    params.n_parallel = 1  # attention is paid for across all the texts of a batch
    params.n_ctx = params.n_batch = params.n_ubatch = MAX_TOKENS
    params.cache_ram_mib = 0
    return params


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(int(sys.argv[2]))
    server.serve(parameters)
