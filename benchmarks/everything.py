"""What users call, apart from streams, on a small installation and on one with a year of 50,000 people's use.

Pages and the API go through a real server, and commands run as processes, so their start is in their time.
"""

import argparse
import asyncio
import io
import json
import os
import random
import subprocess
import sys
import threading
import time
from datetime import timedelta
from functools import partial
from pathlib import Path
from unittest.mock import patch

import httpx2
import lxml.html
from django.conf import settings
from django.contrib import admin
from django.urls import reverse
from django.utils import timezone
from PIL import Image

from benchmarks import population
from benchmarks.deletion import peak_megabytes
from benchmarks.installation import Person, installation
from benchmarks.paced import PacedProvider
from benchmarks.retrieval_scale import Writer, add_document

TRIES = 3  # the best counts. What takes over a second is tried once
SESSIONS = "/api/agent-chat-sessions"


def own_pages(size, chat_id):
    """Of the busy user, who has 2,000 chats in the large installation, and 5,000 requests to decide."""
    return {
        "Chat list": ["/"],
        "Chat list, API": [SESSIONS],
        "Long chat": [f"/chats/{chat_id}/"],
        "Long chat, API": [f"{SESSIONS}/{chat_id}/messages"],
        "Chat search, a common word": ["/chats/?q=report"],
        "Chat search, an absent word": ["/chats/?q=zebra", "/chats/?q=斑马"],
        "Export of the long chat": [f"/export/{chat_id}"],
        "Export of all chats": ["/export"],
        "Share, preview": [f"/chats/{chat_id}/share"],
        "Account and usage": ["/account"],
        "Inbox": ["/approvals/"],
        "Inbox, one request": [f"/approvals/{size.first_id + 11}"],
        "Inbox, API": ["/api/approvals"],
        "Schedules": ["/schedules/", f"/schedules/{size.first_id}/"],
        "/v1/models": ["/v1/models"],
    }


def staff_pages(size):
    today, busy = timezone.localdate(), size.busy_name
    half_a_year = today - timedelta(182)
    audit_filters = [
        *(f"person={name}" for name in (busy, f"user{size.first_id + 7}", "nobody")),
        f"person={busy}&kind=call&outcome=ok",
        f"person={busy}&agent=agent1",
        "agent=agent0&outcome=expired",
        f"service=service1&tool=tool1&since={half_a_year}",
        f"kind=reading&until={half_a_year}",
        f"session={size.first_id + 40}",
        f"before={half_a_year}T00:00:00Z_1",
    ]
    return {
        "Admin front page, 30 days of usage": ["/admin/"],
        "Admin front page, a year of usage": [f"/admin/?first={today - timedelta(363)}"],
        "Usage of a week as CSV": [f"/admin/conversations/turn/export/?first={today - timedelta(6)}"],
        "Audit records, filtered": [f"/admin/conversations/auditrecord/?{each}" for each in audit_filters],
    }


def admin_pages(size, get):
    """Every list, with a search, each filter and each order that it offers, and its forms."""
    admin.autodiscover()
    pages = {}
    for model in admin.site._registry:
        name = f"Admin, {model._meta.verbose_name_plural}"
        path = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        page = lxml.html.fromstring(get(path).text)
        queries = page.xpath("//*[@id='changelist-filter']//li[position() = 2 or position() = last()]/a/@href")
        orders = page.xpath("//th[contains(@class, 'sortable')]/div[@class='text']/a/@href")
        searches = [f"?q={word}" for word in (size.busy_name, "user", "zebra") if page.xpath("//*[@id='searchbar']")]
        forms = page.xpath("//ul[@class='object-tools']//a[@class='addlink']/@href")
        forms += page.xpath("(//*[@id='result_list']/tbody//th/a/@href)[1]")
        if not page.xpath("//*[@class='paginator']//*[@class='this-page']"):  # on one page, all take about as long
            queries, orders, searches = queries[:1], orders[:1], searches[:1]
        pages[f"{name}: list"] = [path]
        pages[f"{name}: search, filter"] = [path + query for query in dict.fromkeys(searches + queries)]
        pages[f"{name}: sort"] = [path + query for query in orders]
        pages[f"{name}: forms"] = forms
    return {name: paths for name, paths in pages.items() if paths}


def photo(width):
    height = width * 3 // 4
    noise = Image.frombytes("RGB", (width // 2, height // 2), random.randbytes(width * height * 3 // 4))
    saved = io.BytesIO()
    noise.resize((width, height)).save(saved, "JPEG", quality=80)
    return saved.getvalue()


def script(number, turns):
    says = [{"say": f"Question {turn}", "expect": {"contains": "at"}} for turn in range(turns)]
    return json.dumps({"name": f"Script {number}", "agent": "agent0", "turns": says})


def timed(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


class Run:
    """One installation's figures. A row with several addresses gives the slowest."""

    def __init__(self, site, size, only):
        self.site, self.size, self.only, self.seconds = site, size, only, {}
        self.is_large = size is population.LARGE

    def time(self, name, *works, tries=TRIES):
        """Only the slowest is tried again, since a better time for another would change nothing."""
        if self.only not in name:
            return
        seconds = {work: [timed(work)] for work in works}
        while True:
            work, so_far = max(seconds.items(), key=lambda each: min(each[1]))
            if len(so_far) == tries or sum(so_far) > 1:
                self.seconds[name] = min(so_far)
                return
            so_far.append(timed(work))

    def get_all(self, client, pages):
        for name, paths in pages.items():
            self.time(name, *(partial(client.get, path) for path in paths))

    def manage(self, *arguments):
        command = [sys.executable, settings.BASE_DIR / "manage.py", *arguments]
        environment = os.environ | {"RETENTION_DAYS": "364", "AUDIT_RETENTION_DAYS": "364"}
        finished = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stdout[-2000:] + finished.stderr

    def command(self, name, *arguments):
        self.time(name, lambda: self.manage(*arguments), tries=1)

    def fill(self, provider_url):
        from agents.models import Agent, KnowledgeBase
        from chatproject.accounts.models import User

        self.config = self.site.folder / "config.json"
        self.config.write_text(json.dumps(population.config(self.size, provider_url), indent=1))
        self.seconds["load_config, all new"] = timed(lambda: self.manage("load_config", self.config))
        population.populate(self.size)
        self.busy = Person(User.objects.get(username=self.size.busy_name))
        self.root = Person(User.objects.create_superuser(f"{self.size.name} root"))
        agent = Agent.objects.get(slug="agent0")
        self.chat = population.store_chats(self.busy.user, agent, 1, self.size.long_chat)
        self.writer = Writer(1)
        for _ in range(100 if self.is_large else 1):
            add_document(KnowledgeBase.objects.get(name="handbook"), self.writer, 50)

    def requests(self, port):
        def client(headers):
            hooks = {"response": [httpx2.Response.raise_for_status]}
            return httpx2.Client(
                base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=300, event_hooks=hooks, trust_env=False
            )

        with client(self.busy.by_cookie) as page, client(self.busy.by_token) as api:
            for name, paths in own_pages(self.size, self.chat.pk).items():
                self.get_all(api if paths[0].startswith(("/api/", "/v1/")) else page, {name: paths})
            self.shares(page, api)
            self.uploads(api)
            search = partial(api.post, "/api/knowledge/handbook/search", json={"query": self.writer.sentence(8)})
            self.time("Knowledge search, the first", search, tries=1)
            self.time("Knowledge search, 50 or 5,000 passages", search)
            turn = f"{SESSIONS}/{self.chat.pk}/messages/stream"
            self.time("A turn of the long chat", lambda: api.post(turn, json={"content": "Go on"}))
        with client(self.root.by_cookie) as staff:
            self.get_all(staff, staff_pages(self.size) | admin_pages(self.size, staff.get))

    def budgets(self):
        """In this process, on the last day of last month, since a check costs more as a month goes on."""
        from agents.models import Agent
        from conversations.usage.budgets import balance_of, budgets_covering

        user_id, now = self.busy.user.pk, timezone.localtime()
        budgets = budgets_covering(user_id, Agent.objects.get(slug="agent0").pk)
        with patch.object(timezone, "now", return_value=now.replace(hour=23) - timedelta(now.day)):
            for budget in budgets:
                whose = "a group" if budget.group_id else budget.name
                self.time(
                    f"A round's check of a budget at a month's end: {whose}", partial(balance_of, budget, user_id)
                )

    def shares(self, page, api):
        def share():
            api.post(f"{SESSIONS}/{self.chat.pk}/share", json={})

        self.time("Share, make", share, tries=1)
        share()
        key = self.chat.shares.get().key
        self.time("Share, open", lambda: page.get(f"/shared/{key}"))
        self.time("Share, copy", lambda: api.post(f"/api/shared/{key}/copy"), tries=1)

    def uploads(self, api):
        count = 900_000 if self.is_large else 20
        rows = (f"{row},Item {row % 977} of the long catalogue of things,{row * 7 % 1000}.50\n" for row in range(count))
        files = {
            "Upload of text, 1 KB or 1 MB": ("notes.txt", self.writer.document(1000 if self.is_large else 1).encode()),
            "Upload of a CSV file, 1 KB or 50 MB": ("orders.csv", "".join(["id,item,price\n", *rows]).encode()),
            "Upload of a photo, 0.3 or 12 megapixels": ("photo.jpg", photo(4000 if self.is_large else 640)),
        }
        for name, file in files.items():
            form = {"data": {"agent": "agent0"}, "files": {"file": file}}
            self.time(name, partial(api.post, "/api/attachments", **form))

    def commands(self):
        folder = self.site.folder
        self.command("load_config, unchanged", "load_config", self.config)
        self.command("dump_config", "dump_config")
        self.command("export_audit of a month", "export_audit", f"--since={timezone.localdate() - timedelta(30)}")
        scripts = [Path(folder, f"script{number}.yaml") for number in range(50 if self.is_large else 1)]
        for number, path in enumerate(scripts):
            path.write_text(script(number, turns=2))
        self.command("chat --script, 1 or 50 scripts", "chat", "--script", *scripts)
        scripts[0].write_text(script(0, turns=50 if self.is_large else 2))
        self.command("chat --script, 2 or 50 turns", "chat", "--script", scripts[0])
        self.command("backup", "backup", folder / f"{self.size.name}.zip")
        self.command("apply_retention of a day", "apply_retention")


def start_provider():
    loop = asyncio.new_event_loop()
    provider = loop.run_until_complete(PacedProvider().start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return provider


def in_milliseconds(seconds):
    if seconds is None:  # a short list offers fewer filters
        return "–"
    return f"{seconds * 1000:,.{1 if seconds < 0.01 else 0}f}"


def main(site, only):
    provider, runs = start_provider(), []
    port, (pid,) = site.serve()
    for size in (population.SMALL, population.LARGE):
        run = Run(site, size, only)
        print(f"Filling and timing the {size.name} installation…", file=sys.stderr)
        run.fill(provider.url)
        run.requests(port)
        run.budgets()
        run.commands()
        runs.append(run)
    print("| ms | Small | Large |\n|---|---|---|")
    for name in runs[-1].seconds:
        print("|", name, "|", " | ".join(in_milliseconds(run.seconds.get(name)) for run in runs), "|")
    print(f"The server's memory was at most {peak_megabytes(pid)} MB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="time only the rows that have this in their name")
    arguments = parser.parse_args()
    with installation() as installed:
        main(installed, arguments.only)
