import pytest

from agents.llm import client, presets, retries


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(retries, "BACKOFF_SECONDS", (0.001, 0.001))


@pytest.fixture(autouse=True)
def forgotten_refusals(monkeypatch):
    """A later test's provider can get the same port."""
    monkeypatch.setattr(presets, "_lessons", {})


@pytest.fixture(autouse=True)
async def closed_connections():
    yield
    await client.close()
