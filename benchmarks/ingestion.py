"""Filling a knowledge base in each way and deleting it, while a user sends one message after another. Linux only."""

import argparse
import asyncio
import io
import json
import random
import re
import sys
import time
import zipfile
from pathlib import Path

from benchmarks.deletion import beside_turns
from benchmarks.installation import Person, installation
from benchmarks.paced import PacedProvider, request
from benchmarks.population import store_chats

ROOT = Path(__file__).parent.parent
BOUNDARY = "benchmark"


def texts(count, kilobytes):
    """The manual's paragraphs, shuffled."""
    paragraphs = [each for page in sorted(ROOT.glob("docs/*.md")) for each in page.read_text().split("\n\n")]
    chance = random.Random(count)
    for number in range(count):
        chosen = chance.choices(paragraphs, k=kilobytes * 10)
        yield f"folder-{number % 50}/file-{number}.md", "\n\n".join(chosen)[: kilobytes * 1000]


def zip_form(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files:
            archive.writestr(name, text)
    head = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="files"; filename="all.zip"\r\n\r\n'
    return head.encode() + buffer.getvalue() + f"\r\n--{BOUNDARY}--\r\n".encode()


def megabytes(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


async def until_read(base):
    while base.documents.pending().exists():
        await asyncio.sleep(0.5)
    assert base.documents.exists() and not base.documents.exclude(status="ready").exists()


async def sync(base, folder):
    command = [sys.executable, ROOT / "manage.py", "sync_knowledge", base.name, folder]
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.DEVNULL)
    assert await process.wait() == 0


async def main(site, options):
    from agents.models import KnowledgeBase

    provider = await PacedProvider().start()
    root, bystander = Person("root"), Person("bystander")
    root.user.is_staff = root.user.is_superuser = True
    root.user.save()
    store_chats(bystander.user, site.agent(provider.url), 3000, 2)
    uploaded, synced = (KnowledgeBase.objects.create(name=name) for name in ("uploaded", "synced"))
    folder = site.folder / "documents"
    for name, text in [*texts(options.files, options.kilobytes), ("large.md", next(texts(1, options.largest))[1])]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    body = zip_form(texts(min(options.files, 5000), options.kilobytes))
    port, (pid,) = site.serve()
    print("idle server:", megabytes(pid), "MB")

    def post(base, page, content_type, data):
        path = f"/admin/agents/knowledgebase/{base.pk}/{page}/"
        return request(port, "POST", path, root.by_cookie | {"Content-Type": content_type}, data)

    async def measure(name, work):
        print(f"{name}:", json.dumps(await beside_turns(work, bystander, port, pid)), flush=True)

    await measure("warming up", asyncio.sleep(2))
    await measure("idle", asyncio.sleep(8))
    await measure("zip sent", post(uploaded, "files/upload", f"multipart/form-data; boundary={BOUNDARY}", body))
    await measure("zip read", until_read(uploaded))
    await measure("sync", sync(synced, folder))
    await measure("sync of no change", sync(synced, folder))
    for _ in range(2):
        began = time.monotonic()
        await request(port, "GET", f"/admin/agents/knowledgebase/{synced.pk}/files/?page=9", root.by_cookie)
    print("list of files:", round((time.monotonic() - began) * 1000), "ms")
    await measure("deletion", post(synced, "delete", "application/x-www-form-urlencoded", b"post=yes"))
    assert KnowledgeBase.objects.count() == 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--kilobytes", type=int, default=10, help="of each file")
    parser.add_argument("--largest", type=int, default=5000, help="the kilobytes of one more file in the folder")
    with installation() as installed:
        asyncio.run(main(installed, parser.parse_args()))
