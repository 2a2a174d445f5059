"""Deleting a user with 1,000 chats in the admin, while another user sends one message after another. Linux only."""

import argparse
import asyncio
import json
import re
import time
from pathlib import Path

from benchmarks.installation import Person, installation
from benchmarks.paced import PacedProvider, Tally, milliseconds, request
from benchmarks.population import store_chats
from benchmarks.streams import by_api

PAUSE_SECONDS = 0.55  # between the other user's turns, which keeps them within the limit per minute


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


async def beside_turns(work, bystander, port, pid):
    began, task, turn_seconds, refused = time.monotonic(), asyncio.ensure_future(work), [], 0
    sessions = bystander.user.chats.values_list("pk", flat=True)
    for session_id in sessions:
        asked = time.monotonic()
        try:
            await by_api(bystander, port, session_id, Tally())
        except AssertionError:
            refused += 1
        turn_seconds.append(time.monotonic() - asked)
        if (await asyncio.wait([task], timeout=PAUSE_SECONDS))[0]:
            break
    await task
    return {
        "seconds": round(time.monotonic() - began, 1),
        "peak_mb": peak_megabytes(pid),
        "turn_ms_p50": milliseconds(turn_seconds),
        "turn_ms_worst": round(max(turn_seconds) * 1000),
        "turns_refused": refused,
    }


async def main(site, options):
    provider = await PacedProvider().start()
    agent = site.agent(provider.url)
    root, leaver, bystander = Person("root"), Person("leaver"), Person("bystander")
    root.user.is_staff = root.user.is_superuser = True
    root.user.save()
    store_chats(leaver.user, agent, options.chats, options.messages)
    store_chats(bystander.user, agent, 1000, 2)
    port, (pid,) = site.serve()
    path = f"/admin/accounts/user/{leaver.user.pk}/delete/"
    form = root.by_cookie | {"Content-Type": "application/x-www-form-urlencoded"}
    for name, work in {
        "idle": asyncio.sleep(5),
        "confirmation": request(port, "GET", path, root.by_cookie),
        "deletion": request(port, "POST", path, form, b"post=yes"),
    }.items():
        print(f"{name}:", json.dumps(await beside_turns(work, bystander, port, pid)), flush=True)
    assert not leaver.user.chats.exists()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chats", type=int, default=1000)
    parser.add_argument("--messages", type=int, default=100, help="in each chat")
    with installation() as installed:
        asyncio.run(main(installed, parser.parse_args()))
