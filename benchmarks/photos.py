"""The server's memory and CPU while many chats with many photos each take a turn of several rounds. Linux only.

The model answers no request until every chat's has arrived, so that all turns are running at once. A photo is as large
as one from a phone is after its conversion. Linux records the peak, so that no short one is missed.
"""

import argparse
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

from PIL import Image, ImageChops

from benchmarks import catalogue
from benchmarks.beside import run_benchmark
from benchmarks.installation import Person
from benchmarks.rounds import UNLIMITED, catalogue_config
from benchmarks.scripted import ANSWER, ROUNDS, WIRES
from benchmarks.streams import resources
from tests.support.provider import Handler

PHOTOS_PER_MESSAGE = 5
QUESTION = "What do they show?"


def photo():
    """Grain over a smooth picture, which takes about 0.7 MB."""
    size = 2000, 1500
    scene = Image.merge("RGB", [Image.effect_noise((40, 30), 70).resize(size, Image.Resampling.BICUBIC) for _ in "rgb"])
    ImageChops.add(scene, Image.effect_noise(size, 8).convert("RGB"), offset=-128).save(file := BytesIO(), "JPEG")
    return file.getvalue()


class Looking(Handler):
    """It parses no request, since they are tens of megabytes each."""

    def do_POST(self):
        model, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        model.request_mb = len(body) / 2**20
        calls_made = len(re.findall(rb"The access code is", body.rpartition(QUESTION.encode())[2]))
        call, answer = ROUNDS[model.wire]
        model.together.wait(60)
        self.stream(
            call(catalogue.definitions(1)[0]["name"], {"step": 0}) if calls_made < model.calls else answer(ANSWER)
        )


def start_model(wire):
    ThreadingHTTPServer.request_queue_size = 256
    model = ThreadingHTTPServer(("127.0.0.1", 0), Looking)
    model.wire, model.together, model.calls = wire, threading.Barrier(1), 0
    threading.Thread(target=model.serve_forever, daemon=True).start()
    return model


def peak_mb(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def filled_chat(api, agent, uploaded, count):
    """Converting each photo would take most of the time, so the stored one is copied."""
    from conversations.models import Attachment

    chat, data = api.chat(agent), uploaded.file.open().read()
    fields = {"user": api.user, "name": uploaded.name, "media_type": uploaded.media_type}
    for first in range(0, count, PHOTOS_PER_MESSAGE):
        copies = [
            Attachment.objects.create_with_file(data, **fields) for _ in range(count)[first:][:PHOTOS_PER_MESSAGE]
        ]
        assert chat.ask("Here are more.", attachments=[str(each.pk) for each in copies]).ending == "complete"
    return chat


def measure(site, options):
    from conversations.models import Attachment
    from tests.support.api import API

    model = start_model(options.wire)
    agent = site.agent(f"http://127.0.0.1:{model.server_port}/v1", api=options.wire, vision=True)
    agent.mcp_services.create(name="catalogue", protocol="stdio", config=catalogue_config(1), approval="never")
    user = Person("ada").user

    def serve():
        port, pids = site.serve(**UNLIMITED)
        return API(SimpleNamespace(url=f"http://127.0.0.1:{port}"), user), pids

    api, _pids = serve()
    upload = api.post("/api/attachments", data={"agent": agent.slug}, files={"file": ("photo.jpg", photo())})
    upload.raise_for_status()
    chats = [
        filled_chat(api, agent, Attachment.objects.get(pk=upload.json()["id"]), options.photos)
        for _ in range(options.chats)
    ]
    api, pids = serve()  # a fresh one, which has seen no photo and has no freed memory to use again
    model.calls = options.rounds - 1
    assert api.chat(agent).ask(QUESTION).ending == "complete"
    model.together, idle_mb = threading.Barrier(options.chats), resources(pids)[1]
    Path(f"/proc/{pids[0]}/clear_refs").write_text("5")  # resets the peak

    def ask(chat):
        return chat.via(SimpleNamespace(url=str(api.base_url).rstrip("/"))).ask(QUESTION).ending

    def cpu_ms_per_round():
        before = resources(pids)[0]
        with ThreadPoolExecutor(options.chats) as askers:
            assert set(askers.map(ask, chats)) == {"complete"}
        return round((resources(pids)[0] - before) * 1000 / options.chats / options.rounds, 1)

    figures = {"round_ms_in_first_turn": cpu_ms_per_round(), "round_ms_in_next_turn": cpu_ms_per_round()}
    mb_per_turn = (peak_mb(pids[0]) - idle_mb) / options.chats
    return {"request_mb": round(model.request_mb, 1), "mb_per_running_turn": round(mb_per_turn, 1), **figures}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wire", choices=WIRES, default="chat")
    parser.add_argument("--chats", type=int, default=5)
    parser.add_argument("--photos", type=int, default=20, help="in each chat. A request carries at most 20")
    parser.add_argument("--rounds", type=int, default=3, help="in each turn")
    run_benchmark(parser, measure)
