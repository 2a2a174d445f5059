"""Installs the project into a clean virtualenv and runs it from another directory.

It downloads every dependency, so it runs only when named: scripts/test tests/operations/check_wheel.py
"""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import httpx2
import pytest
from django.conf import settings
from uv import find_uv_bin

from tests.support.waiting import eventually, free_port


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


@pytest.mark.timeout(1200)
def test_the_wheel_and_a_git_install_run_from_any_directory(tmp_path):
    (home := tmp_path / "anywhere").mkdir()
    environment = os.environ | {"DATA_DIR": str(home / "data"), "DATABASE_URL": "", "REDIS_URL": ""}
    del environment["DJANGO_SETTINGS_MODULE"]
    environment["PATH"] = os.defpath  # without the checkout's commands
    uv, venv = find_uv_bin(), tmp_path / "venv"
    agentchat = venv / "bin" / "agentchat"
    install = [uv, "pip", "install", "--python", venv, "-c", settings.BASE_DIR / "requirements-lock.txt"]
    run(uv, "venv", "--python", sys.executable, venv)
    run(uv, "build", "--wheel", "--out-dir", tmp_path, settings.BASE_DIR)
    run(*install, *tmp_path.glob("*.whl"))
    assert not list(venv.glob("lib/*/site-packages/pillow_heif"))  # it is under the GPL

    with started(agentchat, home, environment) as (browser, said):
        assert "Password: " in said
        assert "`local` extra" in said
        page = browser.get("/login", headers={"Accept-Language": "zh-CN"}).text
        assert re.search(r"<h1[^>]*>[^<]*[\u4e00-\u9fff]", page)
        assets = re.findall(r'"(/static/[^"]+)"', page)
        assert {browser.get(asset).status_code for asset in assets} == {200}
        token = run(agentchat, "create_token", "admin", cwd=home, env=environment).strip()
        question = {"json": {"query": "backup"}, "headers": {"Authorization": f"Bearer {token}"}}
        eventually(lambda: browser.post("/api/knowledge/agent-chat-manual/search", **question).json()["items"], 60)

    run(uv, "pip", "uninstall", "--python", venv, "agentchat")
    run(*install, f"agentchat[heic,local] @ git+file://localhost{settings.BASE_DIR}")
    with started(agentchat, home, environment) as (_, said):
        assert "Password: " not in said
        assert "391" in run(agentchat, "chat", "--agent", "tools-demo", "What is 17 * 23?", cwd=home, env=environment)
