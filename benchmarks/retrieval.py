"""How much of each question's evidence a knowledge base returns in its first 3,000 characters.

    python -m benchmarks.retrieval benchmarks/questions/handbook.yaml --embedder local

A set is a JSON or YAML file with `documents` (name: text), `questions` (each with `ask` and a list of `evidence`, in
the documents' own words) and perhaps `unanswerable` questions. Only letters and digits are compared.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import yaml

from benchmarks.installation import installation
from benchmarks.paced import milliseconds

BUDGET_CHARS = 3000
RUN = 12  # evidence counts as returned in runs of this many characters


def runs(text):
    plain = "".join(character for character in text.casefold() if character.isalnum())
    return {plain[at : at + RUN] for at in range(max(len(plain) - RUN, 0) + 1)}


def recall(evidence, texts):
    wanted, room, found = set().union(*map(runs, evidence)), BUDGET_CHARS, set()
    for text in texts:
        found |= runs(text[:room])
        room = max(room - len(text), 0)
    return len(wanted & found) / len(wanted)


async def score(base, questions, unanswerable):
    from agents.knowledge.search import search

    shares, firsts, empty, seconds = [], [], [], []
    for question in questions:
        began = time.monotonic()
        texts = [hit.text for hit in await search(question["ask"], [base.pk], limit=20)]
        seconds.append(time.monotonic() - began)
        shares.append(recall(question["evidence"], texts))
        firsts.append(recall(question["evidence"], texts[:1]))
        empty.append(not texts)
    figures = {
        "recall": round(statistics.mean(shares), 3),
        "in_first_hit": round(statistics.mean(firsts), 3),
        "found_nothing": f"{sum(empty)} of {len(empty)}",
        "search_ms": milliseconds(seconds),
    }
    if unanswerable:
        silent = [not await search(ask, [base.pk]) for ask in unanswerable]
        figures["unanswerable_found_nothing"] = f"{sum(silent)} of {len(silent)}"
    return figures


def synced(path, data, folder):
    """A new base with the set's documents, and the seconds until it could be searched."""
    from agents.models import KnowledgeBase

    base, files = KnowledgeBase.objects.create(name=path.stem), folder / "sets" / path.stem
    files.mkdir(parents=True)
    for name, text in data["documents"].items():
        (files / name).write_text(text, "utf-8")
    began, cpu = time.monotonic(), os.times()
    subprocess.run([sys.executable, "manage.py", "sync_knowledge", base.name, files], check=True, capture_output=True)
    cpu_seconds = os.times().children_user + os.times().children_system - cpu.children_user - cpu.children_system
    return base, {"indexing_s": round(time.monotonic() - began, 1), "indexing_cpu_s": round(cpu_seconds, 1)}


async def embed(base, options):
    """Gives the base the embedder, and returns the seconds that it takes to catch up."""
    from agents.knowledge.embedding import catch_up
    from agents.knowledge.vectors import trial
    from agents.models import Embedder

    settings = {"base_url": options.embedder, "model": options.model}
    if options.embedder == "local":
        settings = {"provider": "local"}
    base.embedder = Embedder.objects.create(name=base.name, **settings)
    base.save()
    began = time.monotonic()
    await catch_up(base.embedder.pk)
    seconds = round(time.monotonic() - began, 1)
    base.embedder.refresh_from_db()
    assert not base.embedder.problem, base.embedder.problem
    await trial(base.embedder)  # starts the local model, so that no query is timed with that
    return seconds


async def measure(options, folder):
    from agents.llm import client

    for path in options.sets:
        data = (json.loads if path.suffix == ".json" else yaml.safe_load)(path.read_text("utf-8"))
        questions = data["questions"][options.half - 1 :: 2] if options.half else data["questions"]
        base, indexing = synced(path, data, folder)
        figures = await score(base, questions, data.get("unanswerable"))
        print(json.dumps({"set": path.stem, "by": "keywords", **figures, **indexing}), flush=True)
        if options.embedder:
            seconds = await embed(base, options)
            figures = await score(base, questions, data.get("unanswerable"))
            print(json.dumps({"set": path.stem, "by": "both", **figures, "embedding_s": seconds}), flush=True)
    await client.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--embedder", help="`local`, or the base URL of a server that needs no key")
    parser.add_argument("--model", default="", help="that server's embedding model")
    parser.add_argument("--half", type=int, choices=[1, 2], help="every other question: tune on 1, and confirm on 2")
    arguments = parser.parse_args()
    with installation() as installed:
        asyncio.run(measure(arguments, installed.folder))
