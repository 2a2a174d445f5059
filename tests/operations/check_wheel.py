"""Installs the project into a clean virtualenv and runs it from another directory.

It downloads every dependency, so it runs only when named: scripts/test tests/operations/check_wheel.py
"""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from email import message_from_bytes
from types import SimpleNamespace
from zipfile import ZipFile

import httpx2
import pytest
from django.conf import settings
from uv import find_uv_bin

from chatproject import __version__
from tests.files.samples import docx_saying, pdf, words
from tests.sources.steps import linked, listed, searches
from tests.support.api import API, SESSIONS, Chat
from tests.support.provider import calls, says, tool_results
from tests.support.waiting import eventually, free_port

TOOL = """
from agents.tools import Caller, tool

@tool(read_only=True)
def days_left(caller: Caller) -> str:
    return f"{caller.user.username} has 12 days left"
"""


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def started(agentchat, folder, environment):
    port, log = free_port(), folder / "start.log"
    with log.open("w") as output:
        command = [agentchat, "start", "--port", str(port)]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        eventually(lambda: "Agent Chat is at" in log.read_text() or process.poll() is not None, 600)
        assert process.poll() is None, log.read_text()
        yield httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60), log.read_text()
    finally:
        process.terminate()
        process.wait()


def check_contents(wheel):
    with ZipFile(wheel) as archive:
        names = set(archive.namelist())
        metadata = message_from_bytes(archive.read(f"agentchat-{__version__}.dist-info/METADATA"))
    assert (metadata["License-Expression"], metadata.get_all("Provides-Extra")) == ("MIT", ["heic", "local", "s3"])

    def tracked(*folders):
        return run("git", "ls-files", *folders, cwd=settings.BASE_DIR).splitlines()

    code = set(tracked("chatproject", "agents", "conversations"))
    carried = {f"chatproject/{path}" for path in tracked("templates", "static", "docs")}
    assert code | carried <= names
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {path.split("/")[0] for path in code}


def set_up_handbook(agentchat, home, environment, provider):
    """An agent with a PDF, a Word file and a Python tool. `home` must be on PYTHONPATH."""
    (home / "leave.py").write_text(TOOL)
    (files := home / "handbook").mkdir()
    (files / "leave.pdf").write_bytes(pdf(words("Staff get 27 days of holiday.")))
    (files / "office.docx").write_bytes(docx_saying("Dogs are welcome."))
    config = {
        "llms": [{"name": "scripted", "base_url": provider.url, "model": "scripted"}],
        "mcp_services": [{"name": "leave", "config": {"module": "leave"}}],
        "knowledge": [{"name": "handbook"}],
        "agents": [{"slug": "hr", "llm": "scripted", "mcp_services": ["leave"], "knowledge": ["handbook"]}],
    }
    (home / "config.json").write_text(json.dumps(config))
    run(agentchat, "load_config", "config.json", cwd=home, env=environment)
    assert "Failed: 0" in run(agentchat, "sync_knowledge", "handbook", "handbook", cwd=home, env=environment)


def ask_the_handbook(browser, token, provider):
    """By the API, and then in the page of the same chat. `browser` is logged in."""
    address = str(browser.base_url).rstrip("/")
    api = API(SimpleNamespace(url=address), token=token)
    chat = Chat(api, api.post(SESSIONS, json={"agent": "hr"}).json()["id"], address)
    provider.will(searches("holiday"), calls(("days_left", {})), says("27 days [1]."))
    assert chat.ask("How much holiday do I get?").ending == "complete"
    assert listed(chat) == [(1, "leave.pdf", True)]
    assert tool_results(provider.requests[-1])[-1] == "admin has 12 days left"

    provider.will(searches("dogs"), says("Yes [2]."))
    submit(browser, f"/chats/{chat.id}/send", content="May I bring my dog?")
    chat.settled()
    assert "office.docx" in linked(browser.get(f"/chats/{chat.id}/").text)[-1]


def search_the_manual(browser, token):
    question = {"json": {"query": "morning report"}, "headers": {"Authorization": f"Bearer {token}"}}
    return [hit["title"] for hit in browser.post("/api/knowledge/agent-chat-manual/search", **question).json()["items"]]


def submit(browser, path, **fields):
    answer = browser.post(path, data=fields | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]})
    assert answer.status_code == 302, answer.text


@pytest.mark.timeout(1200)
def test_the_wheel_and_a_git_install_run_from_any_directory(provider, tmp_path):
    (home := tmp_path / "anywhere").mkdir()
    environment = os.environ | {"DATA_DIR": str(home / "data"), "DATABASE_URL": "", "REDIS_URL": ""}
    del environment["DJANGO_SETTINGS_MODULE"]
    environment["PATH"] = os.defpath  # without the checkout's commands
    environment["PYTHONPATH"] = str(home)
    uv, venv = find_uv_bin(), tmp_path / "venv"
    agentchat = venv / "bin" / "agentchat"
    install = [uv, "pip", "install", "--python", venv, "-c", settings.BASE_DIR / "requirements-lock.txt"]
    run(uv, "venv", "--python", sys.executable, venv)
    run(uv, "build", "--wheel", "--out-dir", tmp_path, settings.BASE_DIR)
    (wheel,) = tmp_path.glob("*.whl")
    check_contents(wheel)
    run(*install, wheel)
    assert not list(venv.glob("lib/*/site-packages/pillow_heif"))  # it is under the GPL

    with started(agentchat, home, environment) as (browser, said):
        assert "Password: " in said
        assert "`local` extra" in said
        page = browser.get("/login", headers={"Accept-Language": "zh-CN"}).text
        assert re.search(r"<h1[^>]*>[^<]*[\u4e00-\u9fff]", page)
        assets = re.findall(r'"(/static/[^"]+)"', page)
        assert {browser.get(asset).status_code for asset in assets} == {200}
        token = run(agentchat, "create_token", "admin", cwd=home, env=environment).strip()
        submit(browser, "/login", login="admin", password=re.search(r"Password: (\S+)", said)[1])
        set_up_handbook(agentchat, home, environment, provider)
        ask_the_handbook(browser, token, provider)
        eventually(lambda: any(title.startswith("walks/") for title in search_the_manual(browser, token)), 60)
        login = browser.cookies

    run(uv, "pip", "uninstall", "--python", venv, "agentchat")
    run(*install, f"agentchat[heic,local,s3] @ git+file://localhost{settings.BASE_DIR}")
    with started(agentchat, home, environment) as (browser, said):
        assert "Password: " not in said
        browser.cookies = login
        ask_the_handbook(browser, token, provider)
        assert "391" in run(agentchat, "chat", "--agent", "tools-demo", "What is 17 * 23?", cwd=home, env=environment)
