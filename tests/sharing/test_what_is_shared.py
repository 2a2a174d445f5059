"""Each secret is a word of its own, and is looked for in the page, the stored copy and what its model is sent."""

import re

import pytest

from agents.models import KnowledgeBase
from agents.runtime.builtins import BUILT_IN
from agents.runtime.parts import (
    ApprovalDecided,
    ApprovalRequested,
    FileRef,
    ImageDrawn,
    Notice,
    Reasoning,
    RoundEnded,
    Text,
    ToolEnded,
    ToolRequested,
    ToolStarted,
)
from agents.runtime.result_tables import ResultTable
from agents.runtime.sources import Place, Source
from conversations.models import Attachment, Message, SharedExchange, Status, Turn
from tests.sharing.steps import copied, shared
from tests.support.provider import calls, says
from tests.support.stored_chats import stored_chat

OF_TOOLS = {"argument", "result", "query"}
OF_FILES = {"upload", "drawing"}
OF_BOTH = {"download", "sql", "cell"}


def secrets_in(*texts):
    return set(re.findall(r"secret-([a-z]+)", str(texts)))


def call(call_id, name, arguments, result, service_id=7, **end):
    request = ToolRequested(
        call_id=call_id,
        offered_name=name,
        name=name,
        service_id=service_id,
        arguments=arguments,
        echo={"a": "secret-echo"},
    )
    return [RoundEnded(origin="secret-origin"), request, ToolStarted(call_id), ToolEnded(call_id, result, "ok", **end)]


@pytest.fixture
def busy_chat(server, owner, agent):
    def file(name, **fields):
        made = Attachment.objects.create_with_file(name.encode(), user=owner, name=name, **fields)
        return FileRef(str(made.pk), name, "text/plain")

    upload = file("secret-upload.txt", text="secret-upload")
    download, drawing = file("secret-download.txt"), file("secret-drawing.txt")
    base = KnowledgeBase.objects.create(name="closed")
    passages = (
        Source(
            number=1,
            title="secret-title",
            section="secret-heading",
            url=f"/sources/{base.pk}/1/0-9",
            place=Place(1, 0, 9),
        ),
        Source(number=2, title=upload.name, url=f"/sources/{upload.id}/2/0-9", place=Place(2, 0, 9)),
    )
    table = ResultTable(columns=("n",), kinds=("text",), rows=(("secret-cell",),), row_count=1)
    parts = [
        RoundEnded(outcome="retried", error="secret-error", prompt_tokens=50, echo={"a": "secret-state"}),
        Reasoning("secret-reasoning"),
        *call(
            "c1",
            "look",
            {"a": "secret-argument"},
            f'{{"secret-result": "[The file {download.name} (1 byte)]"}}',
            files=(download,),
        ),
        *call("c2", "search_documents", {"query": "secret-query"}, "secret-passage", BUILT_IN, sources=passages),
        *call("c3", "read_document", {"document": "secret-title"}, "secret-passage", BUILT_IN),
        *call("c4", "read_result", {"id": "earlier"}, "secret-earlier", BUILT_IN),
        *call("c5", "query_tables", {"sql": "secret-sql"}, "secret-cell", BUILT_IN, table=table),
        *call("c6", "refund", {}, "")[:2],
        ApprovalRequested("c6"),
        ApprovalDecided("c6", False, "approver", "secret-approver", "secret-comment"),
        ImageDrawn(drawing),
        Notice("file_lost", "secret-lost"),
        Text("It is 42 [1][2]."),
    ]
    session = stored_chat(owner, agent, parts=parts, title=upload.name)
    Attachment.objects.update(session=session)
    question = session.messages.earliest("pk")
    question.attachments.add(upload.id)
    Message.objects.filter(pk=question.pk).update(
        content="", delivery={"body": "secret-body", "media_type": "", "event": "secret-event"}
    )
    Turn.objects.update(status=Status.FAILED, error="secret-failure", error_detail="secret-detail")
    return session


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({}, set()),
        ({"with_tools": True}, OF_TOOLS),
        ({"with_files": True}, OF_FILES),
        ({"with_tools": True, "with_files": True}, OF_TOOLS | OF_FILES | OF_BOTH),
    ],
)
def test_only_what_is_chosen_reaches_the_page_the_copy_and_its_model(
    api, reader, busy_chat, provider, choices, expected
):
    path = shared(api, busy_chat.pk, **choices)
    page = reader.get(path).text
    assert secrets_in(page) == expected
    assert "It is 42" in page and "refund" in page and "not finished" in page and "not open to you" in page
    # Each reader's access settles whether they see the titles of a base's passages.
    assert secrets_in(list(SharedExchange.objects.values())) == expected | {"title", "heading"}
    copy = copied(reader, path)
    assert secrets_in(reader.get("/export").text) == expected
    provider.will(says("Go on."))
    assert copy.ask().ending == "complete"
    assert secrets_in(provider.requests) <= expected and "It is 42" in str(provider.requests)
    for file in Attachment.objects.filter(session=busy_chat):
        assert reader.get(file.url).status_code == 404
        served = reader.get(f"{path}/files/{file.pk}")
        assert (served.text == file.name) == (secrets_in(file.name) <= expected)
        assert served.status_code == 404 or "no-store" in served.headers["Cache-Control"]


def test_a_source_shows_its_title_for_as_long_as_the_reader_may_use_its_base(api, reader, busy_chat, agent):
    path, base = shared(api, busy_chat.pk), KnowledgeBase.objects.get()
    agent.knowledge.add(base)
    page = reader.get(path).text
    assert secrets_in(page) == {"title", "heading"} and f'href="/sources/{base.pk}/1/0-9"' in page
    agent.knowledge.clear()
    assert not secrets_in(reader.get(path).text)
    assert "not open to you" in reader.get("/sources/withheld/1").text


def test_a_copy_has_files_of_its_own_which_outlast_the_original_and_can_be_shared_again(api, reader, busy_chat):
    copy = copied(reader, shared(api, busy_chat.pk, with_tools=True, with_files=True))
    api.delete(f"/api/agent-chat-sessions/{busy_chat.pk}").raise_for_status()
    assert [reader.get(file.url).text == file.name for file in Attachment.objects.all()] == [True] * 3
    again = shared(reader, copy.id, with_tools=True, with_files=True)
    assert "not finished" in api.get(again).text
    links = set(re.findall(rf"{again}/files/[\w-]+", api.get(again).text))
    assert secrets_in([api.get(link).text for link in links]) == {"upload", "download", "drawing"}


def test_a_copys_model_can_query_a_shared_table(api, reader, chat, provider):
    upload = api.post("/api/attachments", data={"agent": "helper"}, files={"file": ("sales.csv", b"n\n40\n2\n")})
    provider.will(says("Got it."), calls(("query_tables", {"sql": "SELECT sum(n) FROM sales"})), says("Done."))
    chat.ask(attachments=[upload.json()["id"]])
    (end,) = copied(reader, shared(api, chat.id, with_files=True)).ask().of_type("tool_end")
    assert "42" in end["result"] and not end["is_error"]
