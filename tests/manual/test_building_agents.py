"""The walks that give an agent documents, Python tools and an API. Each is taken from its page."""

import os
import re
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from agents.models import Agent, LLMConfig
from chatproject.accounts.models import User
from tests.admin.conftest import root, staff_with  # noqa: F401
from tests.knowledge.files import read_all, without_reader_process
from tests.knowledge.test_admin import upload
from tests.support.api import API
from tests.support.provider import calls, says, tool_results
from tests.support.waiting import eventually, free_port


@pytest.fixture
def admin_api(server):
    with API(server, User.objects.create_superuser("admin")) as api:
        yield api


@pytest.fixture
def ask(provider):
    """Sends a message, to which the model calls one tool and then repeats its result."""

    def ask_(chat, question, tool, **arguments):
        provider.will(calls((tool, arguments)), lambda request: says(tool_results(request)[-1]))
        return chat.ask(question)

    return ask_


def questions_of(page):
    return re.findall(r"^> (.*)", page.text, re.MULTILINE)


def approve(chat, stream):
    (asked,) = stream.of_type("approval_required")
    return chat.decide(asked["call_id"]).finish()


def test_the_handbook_agent_answers_from_its_files_and_follows_a_change(walk, root, api, ask, monkeypatch):  # noqa: F811
    without_reader_process(monkeypatch)
    page = walk("handbook-agent")
    prompt = re.search(r"```text\n +(.*)", page.text)[1]
    typed = {"name": "Handbook", "slug": "handbook", "system_prompt": prompt, "llm": LLMConfig.objects.get().pk}
    root.save(Agent, **typed, everyone=True, _add_files="")
    agent = Agent.objects.get()
    upload(root, agent.knowledge.get(), {path.name: path.read_bytes() for path in page.folder.glob("handbook/*")})
    read_all()

    (question,) = questions_of(page)
    (search,) = ask(api.chat(agent), question, "search_documents", query=question).of_type("tool_end")
    assert "26 weeks" in search["result"] and search["sources"][0]["title"] == "leave.md"

    expenses = page.folder / "handbook" / "expenses.md"
    expenses.write_text(expenses.read_text().replace("140", "160"))
    assert page.shows(page.run("sync_knowledge"))
    assert "160 euros" in ask(api.chat(agent), "How much may a hotel cost?", "search_documents", query="hotel").text


def test_the_python_tool_reads_at_once_and_reserves_after_approval(walk, admin_api, ask):
    page = walk("python-tool")
    assert page.shows(page.run("load_config"))
    chat = admin_api.chat(Agent.objects.get())
    lookup, change = questions_of(page)

    assert ask(chat, lookup, "count_stock", item="laptops").text == "7 in stock."
    waiting = ask(chat, change, "reserve", item="laptop")
    assert sys.modules["stock"].STOCK["laptop"] == 7
    assert page.shows(approve(chat, waiting).text)
    assert sys.modules["stock"].STOCK["laptop"] == 6


@pytest.fixture
def company_api(walk):
    """The walk, with its API running on a free port."""
    page, port = walk("company-api"), free_port()
    config = page.folder / "orders.yaml"
    config.write_text(config.read_text().replace(":8001", f":{port}"))
    arguments = re.search(r"^python (orders_api\.py .*)", page.text, re.MULTILINE)[1].replace(":8001", f":{port}")
    environment = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}

    def is_listening():
        assert process.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([sys.executable, *arguments.split(), "--noreload"], env=environment) as process:
        try:
            eventually(is_listening, 60)
            yield page
        finally:
            process.kill()


def test_the_company_api_is_read_at_once_and_changed_after_approval(company_api, admin_api, ask):
    page = company_api
    assert page.shows(page.run("load_config"))
    chat = admin_api.chat(Agent.objects.get())
    lookup, change = questions_of(page)

    assert "shipped" in ask(chat, lookup, "get_order", number=1001).text
    cancelled = approve(chat, ask(chat, change, "cancel_order", number=1002)).text
    assert "cancelled" in cancelled and page.shows(cancelled)
