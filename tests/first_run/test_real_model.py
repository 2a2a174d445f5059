"""Nothing is scripted here: the starter model uses its tools, through the real command."""

import re

import pytest

from agents.knowledge.manual import update_manual
from chatproject.accounts.models import User
from tests.knowledge.files import read_all
from tests.support.servers import manage

pytestmark = [pytest.mark.local_model, pytest.mark.timeout(900)]


def test_after_start_the_demo_agent_answers_with_its_calculator(starter_model, start, monkeypatch, tmp_path):
    start()
    monkeypatch.chdir(tmp_path)

    chat = manage("chat", "--agent", "tools-demo", "What is 17 * 23?", LOCAL_MODEL="")

    assert chat.returncode == 0, chat.stderr
    assert "calculate" in chat.stderr and "= 391" in chat.stderr
    assert "391" in chat.stdout


def test_after_start_an_agent_answers_from_the_manual_with_a_source_that_opens(
    starter_model, start, client, settings, tmp_path
):
    """A manual of one line, since the model takes its time over each word, and the real one's words change."""
    start()
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/limits.md").write_text("# Limits\n\nA team can have at most 417 agents.")
    settings.BASE_DIR = tmp_path
    update_manual()  # as a server does
    read_all()

    chat = manage("chat", "--agent", "manual", "How many agents can a team have?", LOCAL_MODEL="")

    assert chat.returncode == 0, chat.stderr
    assert "417" in chat.stdout
    client.force_login(User.objects.get(username="admin"))
    source = re.search(r"limits\.md .*?(/sources/[^#]+)", chat.stdout + chat.stderr)[1]
    assert "<mark" in client.get(source).text
