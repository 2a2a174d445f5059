"""Many saved, streaming turns at once, beside a bare relay. Linux only.

The relay copies bytes between two sockets on asyncio, with no HTTP, JSON or database. It is what forwarding
each token costs Python on this machine, so CPU divided by the relay's carries over to other machines.

To see overload, ask for more than the machine can start, and for long enough:

    python -m benchmarks.streams --streams 9000 --within 30 --tokens 100 --no-relay
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import resource
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from benchmarks.beside import run_benchmark
from benchmarks.installation import Person
from benchmarks.paced import (
    CHINESE_SHAPES,
    SHAPES,
    STAMP,
    PacedProvider,
    Refused,
    Tally,
    milliseconds,
    read_stream,
    request,
)
from tests.support.waiting import free_port

IDLE_STREAMS = 21  # these run first, one at a time
STREAMS_PER_PERSON = 10  # within the default limits


def relay(port, upstream, ready):
    async def copy(reader, writer):
        while data := await reader.read(1 << 16):
            writer.write(data)
        writer.close()

    async def accept(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", upstream)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async def serve():
        server = await asyncio.start_server(accept, "127.0.0.1", port, backlog=4096)
        ready.set()
        await server.serve_forever()

    asyncio.run(serve())


def resources(pids):
    """CPU seconds and resident megabytes."""
    stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    seconds = sum(int(each[11]) + int(each[12]) for each in stats) / os.sysconf("SC_CLK_TCK")
    return seconds, sum(int(each[21]) for each in stats) * resource.getpagesize() / 2**20


async def measure(pids, streams, provider, options, watch=None):
    provider.tokens, provider.most_at_once, idle = 3, 0, Tally()
    for stream in streams[:IDLE_STREAMS]:
        await stream(idle)
    provider.tokens, tally, streams = options.tokens, Tally(), streams[IDLE_STREAMS:]
    cpu_before, idle_mb = resources(pids)

    within_seconds = options.within or options.tokens / options.rate / 2

    async def start_in_turn(number, stream):
        await asyncio.sleep(number / len(streams) * within_seconds)
        asked = time.monotonic()
        try:
            await stream(tally)
        except Refused:
            tally.refusals.append(time.monotonic() - asked)

    work, peak_mb = asyncio.gather(*(start_in_turn(*pair) for pair in enumerate(streams))), idle_mb
    while not work.done():
        await asyncio.wait([work], timeout=0.5)
        peak_mb = max(peak_mb, resources(pids)[1])
        if watch:
            await watch()
    await work
    tokens = (len(streams) - len(tally.refusals)) * options.tokens
    return {
        "cpu_us_per_token": round((resources(pids)[0] - cpu_before) / tokens * 1e6, 1),
        "most_at_once": provider.most_at_once,
        "tokens_not_streamed": tokens - tally.tokens,
        "refused": len(tally.refusals),
        "refusal_ms_p50": milliseconds(tally.refusals),
        "refusal_ms_p99": milliseconds(tally.refusals, 0.99),
        "lag_ms_p50": milliseconds(tally.lags),
        "lag_ms_p99": milliseconds(tally.lags, 0.99),
        "first_token_ms_idle": milliseconds(idle.first_tokens),
        "first_token_ms_p50": milliseconds(tally.first_tokens),
        "first_token_ms_p99": milliseconds(tally.first_tokens, 0.99),
        "idle_mb": round(idle_mb),
        "kb_per_stream": round((peak_mb - idle_mb) * 1024 / len(streams)),
    }


async def measure_relay(provider, options):
    spawn, port = multiprocessing.get_context("spawn"), free_port()
    process = spawn.Process(target=relay, args=(port, provider.port, ready := spawn.Event()))
    process.start()
    try:
        ready.wait()
        streams = [lambda tally: read_stream(tally, port, "POST", "/", {})] * (IDLE_STREAMS + options.streams)
        return await measure([process.pid], streams, provider, options)
    finally:
        process.kill()


async def by_api(person, port, session_id, tally):
    path = f"/api/agent-chat-sessions/{session_id}/messages/stream"
    await read_stream(tally, port, "POST", path, person.by_token, b'{"content": "go"}')


async def by_page(person, port, session_id, tally):
    asked, form = time.monotonic(), person.by_cookie | {"Content-Type": "application/x-www-form-urlencoded"}
    (await request(port, "POST", f"/chats/{session_id}/send", form, b"content=go"))[1].close()
    await read_stream(tally, port, "GET", f"/chats/{session_id}/stream", person.by_cookie, asked=asked)


async def by_v1(person, port, _session_id, tally):
    body = {"model": "benchmark", "stream": True, "messages": [{"role": "user", "content": "go"}]}
    await read_stream(tally, port, "POST", "/v1/chat/completions", person.by_token, json.dumps(body).encode())


async def measure_product(site, provider, options):
    from conversations.models import Session, Turn

    agent, (port, pids) = site.agent(provider.url), site.serve(options.processes)
    count = IDLE_STREAMS + options.streams
    people = [Person(f"person-{number}") for number in range(count // STREAMS_PER_PERSON + 1)]
    owners = list(islice(cycle(people), count))
    sessions = [
        chat.pk for chat in Session.objects.bulk_create(Session(user=each.user, agent=agent) for each in owners)
    ]
    health, interrupted = [], set()

    async def watch():
        began = time.monotonic()
        (await request(port, "GET", "/api/chat/health", {}))[1].close()
        health.append(time.monotonic() - began)
        interrupted.update(Turn.objects.abandoned().values_list("pk", flat=True))

    ask = options.ask
    streams = [partial(ask, owner, port, session) for owner, session in zip(owners, sessions, strict=True)]
    figures = await measure(pids, streams, provider, options, watch)
    saved = Turn.objects.filter(session__gte=sessions[IDLE_STREAMS], status="complete")
    saved_tokens = sum(len(STAMP.findall(text.encode())) for text in saved.values_list("message__content", flat=True))
    if ask is not by_v1:  # which stores no conversation
        figures["tokens_unsaved"] = (options.streams - figures["refused"]) * options.tokens - saved_tokens
    return figures | {
        "turns_seen_as_dead": len(interrupted),
        "health_ms_worst": round(max(health) * 1000),
    }


async def main(site, options):
    provider = await PacedProvider(options.rate, options.shapes).start()
    if options.no_relay:
        return await measure_product(site, provider, options)
    floor, product = await measure_relay(provider, options), await measure_product(site, provider, options)
    ratio = round(product["cpu_us_per_token"] / floor["cpu_us_per_token"], 2)
    return product | {"relay_cpu_us_per_token": floor["cpu_us_per_token"], "cpu_ratio": ratio}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=100)
    parser.add_argument("--tokens", type=int, default=500, help="in each reply")
    parser.add_argument("--rate", type=float, default=50, help="tokens a second in each stream")
    parser.add_argument("--processes", type=int, default=1, help="more than one stand behind nginx")
    parser.add_argument("--within", type=float, help="seconds in which all are asked for; by default half a reply's")
    parser.add_argument("--page", dest="ask", action="store_const", const=by_page, help="read the page's stream")
    parser.add_argument("--v1", dest="ask", action="store_const", const=by_v1, help="read that of /v1")
    parser.add_argument("--chinese", dest="shapes", action="store_const", const=CHINESE_SHAPES, help="with no spaces")
    parser.add_argument(
        "--no-relay", action="store_true", help="the relay refuses nothing, so leave it out of overload"
    )
    parser.set_defaults(ask=by_api, shapes=SHAPES)
    run_benchmark(parser, lambda site, options: asyncio.run(main(site, options)))
