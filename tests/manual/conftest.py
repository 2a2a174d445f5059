import sys

import pytest

from agents.models import LLMConfig
from agents.tools.python import modules
from tests.manual.walks import Walk


@pytest.fixture
def walk(transactional_db, provider, tmp_path, monkeypatch):
    """Opens a walk by its name, in an empty folder. The starter model, `local`, is the scripted provider."""
    LLMConfig.objects.create(name="local", base_url=provider.url, model="scripted", is_default=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    opened = []

    def open_walk(name):
        opened.append(Walk(name, tmp_path))
        return opened[-1]

    yield open_walk
    for module in tmp_path.glob("*.py"):
        sys.modules.pop(module.stem, None)
    modules._attempts.clear()
    assert not any(each.commands for each in opened), "The page has commands that the test did not run."
