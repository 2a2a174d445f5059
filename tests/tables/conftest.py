from io import BytesIO

import pytest

from agents.tables import engine, queries
from tests.files.conftest import stored_files, upload  # noqa: F401
from tests.knowledge.files import without_reader_process
from tests.pages.conftest import visit, visitor  # noqa: F401
from tests.support.provider import calls, says


@pytest.fixture
def no_processes(monkeypatch):
    """Runs the code of the reader and of a query without starting their processes."""
    without_reader_process(monkeypatch)
    monkeypatch.setattr(queries, "run_isolated", lambda _module, data, _stop: engine.respond(BytesIO(data)))


@pytest.fixture
def attach(upload):  # noqa: F811
    return lambda name, data: upload(name, data.encode() if isinstance(data, str) else data).json()["id"]


@pytest.fixture
def ask(chat, provider):
    """Sends a message that the model answers with one query, and gives the end of that call."""

    def run(sql, *files, **more):
        provider.will(calls(("query_tables", {"sql": sql, **more})), says("ok"))
        (end,) = chat.ask(attachments=list(files)).of_type("tool_end")
        return end

    return run
