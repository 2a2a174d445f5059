"""The time and memory of a search among many passages. Linux only.

The text is made up, from 200,000 words that are as unevenly common as real ones. With --local, each query is embedded
by the local model and compared with random vectors, which cost as much as real ones and take no hours to make.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import random
import time
from itertools import accumulate

from benchmarks.deletion import peak_megabytes
from benchmarks.installation import installation
from benchmarks.paced import milliseconds

SENTENCES_IN_PASSAGE = 8
SYLLABLES = [consonant + vowel for consonant in "bcdfghklmnprstvw" for vowel in "aeiou"]


class Writer:
    def __init__(self, seed):
        spelling = random.Random(0)
        self.words = [
            "".join(spelling.choices(SYLLABLES, k=min(len(str(rank)), 5) // 2 + spelling.randint(1, 2)))
            for rank in range(200_000)
        ]
        self.weights = list(accumulate(1 / (rank + 1) for rank in range(len(self.words))))
        self.random = random.Random(seed)

    def sentence(self, length=20):
        return " ".join(self.random.choices(self.words, cum_weights=self.weights, k=length)) + "."

    def document(self, passages):
        return " ".join(self.sentence() for _ in range(passages * SENTENCES_IN_PASSAGE))


def add_document(base, writer, passages):
    from agents.knowledge.index import index_document
    from agents.models import Document

    text = writer.document(passages)
    return index_document(Document.objects.create(base=base, title="notes.txt", text=text, status="ready"))


def fill(base, options):
    writer, passages = Writer(1), 0
    while passages < options.passages:
        passages += add_document(base, writer, options.passages // options.documents)


async def add_vectors(base):
    from agents.knowledge.embedding import catch_up
    from agents.knowledge.vectors import trial
    from agents.models import DocumentIndex, Embedder, VectorBatch

    embedder = Embedder.objects.create(name="local", provider="local")
    await catch_up(embedder.pk)
    embedder.refresh_from_db()
    dimensions = len((await trial(embedder))[0].landmark)
    for index in DocumentIndex.objects.all():
        count = index.passage_count
        index.space, index.vector_count = embedder.space, count
        index.save()
        data = random.randbytes(count * dimensions)
        VectorBatch.objects.create(index=index, space=embedder.space, first=0, count=count, data=data)
    base.embedder = embedder
    base.save()


async def timed(base, queries):
    from agents.knowledge.search import search

    seconds = []
    for query in queries:
        began = time.monotonic()
        assert await search(query, [base.pk])
        seconds.append(time.monotonic() - began)
    return seconds


async def first_search(base, query):
    """It loads the base. A stall is how long the event loop, and so every stream, had to wait meanwhile."""
    cpu, stalls = time.process_time(), []
    searching = asyncio.ensure_future(timed(base, [query]))
    while not searching.done():
        began = time.monotonic()
        await asyncio.sleep(0.001)
        stalls.append(time.monotonic() - began)
    return {
        "first_search_ms": milliseconds(searching.result()),
        "first_own_cpu_ms": round((time.process_time() - cpu) * 1000),
        "first_worst_stall_ms": round(max(stalls) * 1000),
    }


async def report(by, base, queries):
    first = await first_search(base, queries[0])
    cpu = time.process_time()
    seconds = await timed(base, queries)
    figures = {
        "by": by,
        **first,
        "search_ms_p50": milliseconds(seconds),
        "search_ms_worst": round(max(seconds) * 1000),
        "own_cpu_ms_mean": round((time.process_time() - cpu) / len(queries) * 1000),
        "peak_mb": peak_megabytes(os.getpid()),
    }
    print(json.dumps(figures), flush=True)


async def measure(base, options):
    from agents.llm import client

    writer = Writer(2)
    queries = [writer.sentence(writer.random.randint(4, 14)) for _ in range(100)]
    await report("keywords", base, queries)
    add_document(base, writer, 10)
    print(json.dumps({"search_after_a_new_file_ms": milliseconds(await timed(base, queries[:1]))}), flush=True)
    if options.local:
        await add_vectors(base)
        await report("both", base, queries)
        await client.close()


def main(options):
    from django.db import connection

    from agents.models import KnowledgeBase, Passage

    base, began = KnowledgeBase.objects.create(name="large"), time.monotonic()
    connection.close()
    if connection.vendor == "postgresql":
        connection.close_pool()
    # In a process of its own, so that the memory measured here is that of searching.
    filler = multiprocessing.get_context("fork").Process(target=fill, args=(base, options))
    filler.start()
    filler.join()
    stored = {"passages": Passage.objects.count(), "documents": base.documents.count()}
    print(json.dumps(stored | {"storing_s": round(time.monotonic() - began), "mb": peak_megabytes(os.getpid())}))
    asyncio.run(measure(base, options))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--documents", type=int, default=2000)
    parser.add_argument("--local", action="store_true", help="also search with the local embedder")
    arguments = parser.parse_args()
    with installation():
        main(arguments)
