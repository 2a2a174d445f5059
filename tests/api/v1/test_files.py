import base64
from datetime import timedelta

import openai
import pytest
from django.utils import timezone

from agents.models import Document, LLMConfig
from conversations.models import AttachedTable, Attachment, Turn
from conversations.turns.clients.sweep import sweep_client_turns
from tests.api.v1.helpers import ask
from tests.support.provider import calls, says, tool_results


def encoded(text, header="data:text/csv;base64,"):
    return header + base64.b64encode(text.encode()).decode()


def test_files_are_searched_and_queried_like_attachments_and_then_gone(sdk, provider):
    LLMConfig.objects.update(context_tokens=8000)
    log = "Nothing happened on this day.\n" * 2000 + "\nThe lighthouse keeper is called Yann.\n"
    wanted = calls(("search_documents", {"query": "lighthouse"}), ("query_tables", {"sql": "SELECT sum(n) FROM sales"}))
    provider.will(wanted, says("Yann [1]."))
    parts = [
        {"type": "input_file", "filename": "log.txt", "file_data": encoded(log, header="")},
        {"type": "input_file", "filename": "sales", "file_data": encoded("port,n\nBrest,40\nCork,1002\n")},
    ]
    said = [{"role": "user", "content": parts}, {"role": "assistant", "content": "Yes?"}]
    response = sdk.responses.create(model="helper", input=[*said, {"role": "user", "content": "Who?"}])
    question = provider.requests[0]["messages"][1]["content"]
    assert 'shown="outline only"' in question and 'Table "sales"' in question and "Yann" not in question
    found, total = tool_results(provider.requests[1])
    assert "Yann" in found and "1042" in total
    assert response.output[0].content[0].annotations[0].url == "attachment:log.txt"
    assert not (Attachment.objects.exists() or Document.objects.exists() or AttachedTable.objects.exists())


@pytest.mark.parametrize(
    ("file", "status", "cause"),
    [
        ({"file_data": "http://127.0.0.1/a.pdf"}, 400, "No address is fetched"),
        ({"file_id": "file-1"}, 400, "file_id"),
        ({"filename": "a.txt", "file_data": encoded("x" * 101)}, 413, "“a.txt” is too large"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused(sdk, settings, file, status, cause):
    settings.MAX_UPLOAD_BYTES = 100
    with pytest.raises(openai.APIStatusError, match=cause) as refused:
        ask(sdk, [{"role": "user", "content": [{"type": "file", "file": file}]}])
    assert refused.value.status_code == status and not Turn.objects.exists()


def test_a_file_is_refused_in_the_callers_language(sdk, settings):
    settings.MAX_UPLOAD_BYTES = 100
    part = {"type": "file", "file": {"filename": "a.txt", "file_data": encoded("x" * 101)}}
    with pytest.raises(openai.APIStatusError, match="过大"):
        ask(sdk.with_options(default_headers={"Accept-Language": "zh-hans"}), [{"role": "user", "content": [part]}])


def test_the_files_of_a_turn_whose_process_died_are_swept(server, owner):
    now = timezone.now()
    for name, heartbeat_at in ("live", now), ("dead", now - timedelta(hours=1)):
        Attachment.objects.create(user=owner, name=name, turn=Turn.objects.create(heartbeat_at=heartbeat_at))
    Attachment.objects.create(user=owner, name="unsent")
    server.run(sweep_client_turns())
    assert {each.name for each in Attachment.objects.all()} == {"live", "unsent"}
