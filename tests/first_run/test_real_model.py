"""Nothing is scripted here: the starter model calls the bundled MCP server, through the real commands."""

import os
import signal
import subprocess
import sys

import pytest
from django.conf import settings

from tests.support.waiting import free_port

pytestmark = [pytest.mark.local_model, pytest.mark.timeout(900)]


def test_after_start_the_demo_agent_answers_with_its_calculator(starter_model, tmp_path):
    manage = [sys.executable, str(settings.BASE_DIR / "manage.py")]
    unset = dict.fromkeys(["DATABASE_URL", "REDIS_URL", "LOCAL_MODEL", "OPENAI_API_KEY", "OPENAI_BASE_URL"], "")
    env = os.environ | unset | {"DATA_DIR": str(tmp_path), "DJANGO_SETTINGS_MODULE": "chatproject.settings"}
    elsewhere = {"cwd": tmp_path, "env": env, "text": True, "stdin": subprocess.DEVNULL}
    port = str(free_port())
    with subprocess.Popen([*manage, "start", "--port", port], stdout=subprocess.PIPE, **elsewhere) as server:
        try:
            assert any(f"127.0.0.1:{port}" in line for line in server.stdout)
        finally:
            server.send_signal(signal.SIGTERM)

    question = ["chat", "--agent", "tools-demo", "What is 17 * 23?"]
    chat = subprocess.run([*manage, *question], capture_output=True, **elsewhere)

    assert chat.returncode == 0, chat.stderr
    assert "calculate" in chat.stderr and "= 391" in chat.stderr
    assert "391" in chat.stdout
