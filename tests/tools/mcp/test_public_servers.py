"""An agent, with a scripted model, against servers that other people wrote."""

import asyncio
import json
import os
import random
import re
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest

from agents.llm import client as llm_client
from agents.llm.rounds import stream_round
from agents.models import Tool
from agents.runtime.approvals import Allow
from agents.runtime.calls import Hooks
from agents.runtime.loop import Finished, generate_with_tools
from agents.runtime.model import History, UserMessage
from agents.runtime.parts import FileRef, QuestionAsked, ToolEnded, ToolProgress
from agents.runtime.reply import Reply
from agents.runtime.snapshots import AgentSnapshot, LLMSnapshot
from agents.tools.caller import Caller
from agents.tools.folders import make_home
from agents.tools.mcp import tasks
from agents.tools.prompts import fill_in, list_prompts
from agents.versions.snapshots import service_snapshot
from chatproject.accounts.models import User
from tests.support.provider import calls, says, tool_results
from tests.support.waiting import eventually, free_port
from tests.tools.support import Listener, add_service, call, toolbox_of

NPM = Path(__file__).parents[2] / "mcp_servers"


def npm_server(name):
    script = NPM / "node_modules" / "@modelcontextprotocol" / name / "dist" / "index.js"
    if not (script.exists() and shutil.which("node")):
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing("needs Node.js and `npm install --prefix tests/mcp_servers --no-package-lock`")
    return str(script)


class Agreeable(Hooks):
    def __init__(self):
        self.policy, self.approved, self.files = self, [], []

    def decide(self, call):
        self.approved.append(call.name)
        return Allow()

    async def answer(self, question):
        return {"name": "Ada Lovelace"}

    async def keep_file(self, file):
        self.files.append(file)
        return FileRef("1", file.name, file.media_type)


@pytest.fixture
async def run_agent(provider, connected):
    """Runs a turn with one round for each call. Returns what the model was told, the hooks and the parts."""

    async def run(service, *wanted):
        provider.will(*(calls(one) for one in wanted), says("done"))
        agent = AgentSnapshot(llm=LLMSnapshot(name="main", model="scripted", base_url=provider.url), max_rounds=10)
        hooks, history = Agreeable(), History(((UserMessage("Go"),),))
        loop = generate_with_tools(agent, history, Reply(), stream_round, await toolbox_of(service), hooks)
        parts = [part async for part in loop]
        assert parts[-1] == Finished("complete")
        assert [part.outcome for part in parts if isinstance(part, ToolEnded)] == ["ok"] * len(wanted)
        assert not await Tool.objects.withheld().aexists()
        return tool_results(provider.requests[-1]), hooks, parts

    yield run
    await llm_client.close()


async def test_time_is_found_in_the_virtualenv_and_converts(run_agent, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    arguments = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    (told,), _, _ = await run_agent(await add_service({"command": "mcp-server-time"}), ("convert_time", arguments))
    assert "T21:00:00" in json.loads(told)["target"]["datetime"]


async def test_git_reads_freely_and_asks_before_it_stages(run_agent, tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / "notes.txt").write_text("hello")
    service = await add_service({"command": "mcp-server-git", "args": ["-r", str(tmp_path)]})
    repo = {"repo_path": str(tmp_path)}
    told, hooks, _ = await run_agent(service, ("git_status", repo), ("git_add", repo | {"files": ["notes.txt"]}))
    assert "notes.txt" in told[0]
    assert hooks.approved == ["git_add"]
    assert subprocess.check_output(["git", "ls-files"], cwd=tmp_path, text=True) == "notes.txt\n"


async def test_filesystem_works_in_its_private_folder_and_gives_a_picture_as_a_file(run_agent):
    service = await add_service({"command": "node", "args": [npm_server("server-filesystem"), "."]})
    picture = random.Random(1).randbytes(200_000)
    (make_home(service_snapshot(service), 1) / "photo.png").write_bytes(picture)
    told, hooks, _ = await run_agent(
        service,
        ("list_directory", {"path": "."}),
        ("write_file", {"path": "菜单.txt", "content": "饺子"}),
        ("read_text_file", {"path": "菜单.txt"}),
        ("read_media_file", {"path": "photo.png"}),
    )
    assert (told[0], told[2], hooks.approved) == ("[FILE] photo.png", "饺子", ["write_file"])
    assert ([file.data for file in hooks.files], len(told[3]) < 200) == ([picture], True)


class Everything:
    def __init__(self, protocol):
        self.protocol, self.port, self.process = protocol, free_port(), None
        self.script = npm_server("server-everything")

    def start(self):
        if self.protocol == "stdio":
            return {"command": "node", "args": [self.script, "stdio"]}
        mode, path = ("sse", "sse") if self.protocol == "sse" else ("streamableHttp", "mcp")
        self.process = subprocess.Popen(
            [shutil.which("node"), "--require", NPM / "loopback.cjs", self.script, mode],
            env={"PORT": str(self.port)},
            stdout=subprocess.DEVNULL,
        )
        eventually(self.is_listening, seconds=60)
        return {"url": f"http://127.0.0.1:{self.port}/{path}"}

    def is_listening(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()


@pytest.fixture
def everything(request, connected):
    server = Everything(request.param)
    yield server
    server.stop()


async def check_instructions_resources_and_prompts(service):
    toolbox = await toolbox_of(service)
    assert "Everything Server" in toolbox.instructions
    link = re.search(r"\[Link: (\S+/blob/\d),", (await call(toolbox, "get-resource-links")).text)[1]
    assert "base64 blob" in (await call(toolbox, "resources_read", uri=link)).text
    assert "/text/{resourceId}" in (await call(toolbox, "resources_list")).text
    snapshot, caller = service_snapshot(service), Caller(User(pk=1))
    (listed,) = await list_prompts([snapshot], caller)
    weather = next(prompt for prompt in listed.prompts if prompt.name == "args-prompt")
    assert (await fill_in(snapshot, weather, {"city": "Oslo"}, caller)).text == "What's weather in Oslo?"


async def test_everything_runs_a_task_that_asks_a_question(connected, monkeypatch):
    monkeypatch.setattr(tasks, "MAX_POLL_SECONDS", 0)
    hurry = "const wait = setTimeout; setTimeout = (then, ms) => wait(then, ms === 1000 ? 50 : ms)"  # its stages
    args = ["--import", f"data:text/javascript,{quote(hurry)}", npm_server("server-everything"), "stdio"]
    toolbox = await toolbox_of(await add_service({"command": "node", "args": args}))
    listener = Listener({"interpretation": "snake"})
    other = asyncio.create_task(call(toolbox, "trigger-long-running-operation", duration=60))
    result = await call(toolbox, "simulate-research-query", listener, topic="python", ambiguous=True)
    other.cancel()
    assert (result.outcome, result.text.splitlines()[0]) == ("ok", "# Research Report: python (snake)")
    assert len(listener.questions) == 1 and listener.steps


@pytest.mark.parametrize("everything", ["stdio", "http", "sse"], indirect=True)
async def test_everything_gives_text_images_structure_progress_and_a_form(run_agent, everything):
    service = await add_service(everything.start(), protocol=everything.protocol)
    told, hooks, parts = await run_agent(
        service,
        ("get-sum", {"a": 17, "b": 23}),
        ("get-tiny-image", {}),
        ("get-structured-content", {"location": "Chicago"}),
        ("trigger-long-running-operation", {"duration": 0.05, "steps": 2}),
        ("trigger-elicitation-request", {}),
        ("trigger-url-elicitation", {"url": "https://pay.example/", "errorPath": True}),
    )
    assert "40" in told[0]
    assert "image/png" in told[1]
    assert hooks.files[0].data.startswith(b"\x89PNG")
    assert "temperature" in json.loads(told[2])
    assert any(isinstance(part, ToolProgress) and part.total == 2 for part in parts)
    assert "Ada Lovelace" in told[4]
    assert "User completed" in told[5]
    assert (
        len([part for part in parts if isinstance(part, QuestionAsked) and part.link]) == 2
    )  # an error, then a request
    if everything.protocol == "stdio":
        await check_instructions_resources_and_prompts(service)
    if everything.protocol == "http":  # it answers a lost session with 400, and not with 404
        toolbox = await toolbox_of(service)
        everything.stop()
        everything.start()
        assert (await call(toolbox, "echo", message="back")).text == "Echo: back"
