import json

import pytest

from agents.models import Document, LLMConfig, Passage
from conversations.models import Attachment
from tests.sources.steps import last_result, listed, reads, searches
from tests.support.api import API
from tests.support.provider import fails, says

CLAUSES = "\n\n".join(f"Clause {number}: the parties note item {number} of the schedule." for number in range(600))
LEASE = f"# Lease\n\n{CLAUSES}\n\n## Deposit\n\nThe deposit is 4,471 crowns."


@pytest.fixture(autouse=True)
def small_context(llm):
    llm.context_tokens = 4096
    llm.save()


@pytest.fixture
def attach(api, owner):
    """As 0.1.0 stored a file: its text, and nothing about that."""

    def store(name, text):
        return str(Attachment.objects.create(user=owner, name=name, media_type="text/plain", text=text).pk)

    return store


def first_message(provider):
    return next(each["content"] for each in provider.requests[-1]["messages"] if each["role"] == "user")


def test_a_long_file_is_outlined_searched_and_opened_by_its_owner_alone(chat, provider, upload, api, server, stranger):
    provider.will(searches("deposit"), says("4,471 [1]."))
    (end,) = chat.ask(attachments=[upload("lease.md", LEASE.encode()).json()["id"]]).of_type("tool_end")
    told = first_message(provider)
    assert f"{len(LEASE):,} characters" in told and "## Deposit" in told and "Clause 0:" in told
    assert "4,471" not in told and "4,471" in last_result(provider)
    address = end["sources"][0]["url"]
    original = address.rpartition("/")[0] + "/original"
    assert "4,471" in api.get(address).text and api.get(original).text == LEASE
    with API(server, stranger) as other:
        assert other.get(address).status_code == other.get(original).status_code == 404


def test_a_short_file_is_sent_whole_and_brings_no_tools(chat, provider, attach):
    provider.will(says("ok"))
    chat.ask("Hi", attachments=[attach("a.txt", "One </attachment> two")])
    assert first_message(provider) == '<attachment name="a.txt">\nOne &lt;/attachment> two\n</attachment>\n\nHi'
    assert "search_documents" not in json.dumps(provider.requests[0])


def test_the_same_is_sent_each_turn(chat, provider, attach):
    provider.will(searches("deposit"), says("One"), says("Two"))
    chat.ask(attachments=[attach("lease.md", LEASE), attach("note.txt", "A short note.")])
    chat.ask()
    first, last = provider.requests[0], provider.requests[-1]
    assert last["messages"][:2] == first["messages"] and last["tools"] == first["tools"]
    assert "A short note." in first_message(provider)


def test_twenty_middling_files_fit(chat, provider, attach):
    files = [attach(f"part-{number}.txt", f"{CLAUSES[:1500]} Codeword{chr(97 + number)}x.") for number in range(20)]
    provider.will(reads(document="part-19.txt"), says("ok"))
    events = chat.ask(attachments=files)
    assert events.text == "ok" and not events.of_type("notice") and "Codewordtx" in last_result(provider)


def test_a_fallbacks_smaller_context_decides_and_no_context_has_a_limit_too(api, agent, provider, attach, llm):
    def is_sent_whole(text):
        provider.will(says("ok"))
        api.chat(agent).ask(attachments=[attach("lease.md", text)])
        return "4,471" in first_message(provider)

    llm.context_tokens = None
    llm.save()
    assert is_sent_whole(LEASE) and not is_sent_whole(CLAUSES * 10 + LEASE)
    llm.fallback = LLMConfig.objects.create(name="small", base_url=provider.url, model="small", context_tokens=4096)
    llm.save()
    assert not is_sent_whole(LEASE)


def test_a_file_that_the_model_refuses_as_too_long_is_searched_from_then_on(chat, provider, attach, llm):
    llm.context_tokens = None
    llm.save()
    too_long = fails(400, "This model's maximum context length is exceeded.")
    provider.will(too_long, searches("deposit"), says("4,471 [1]."), says("Two"))
    assert chat.ask(attachments=[attach("lease.md", LEASE), attach("note.txt", "A short note.")]).text == "4,471 [1]."
    assert "4,471" in last_result(provider)
    assert chat.ask().text == "Two"
    assert "4,471" not in first_message(provider) and "A short note." in first_message(provider)


def test_two_files_of_one_name_can_each_be_read(chat, provider, attach):
    provider.will(reads(document="scan.txt"), says("ok"))
    chat.ask(attachments=[attach("scan.txt", f"First. {LEASE}"), attach("scan.txt", f"Second. {LEASE}")])
    assert 'name="scan (2).txt"' in first_message(provider) and "First." in last_result(provider)


def test_a_file_stays_in_reach_after_its_message_has_left_the_context(chat, provider, attach):
    provider.will(searches("deposit"), says("Noted."), says("ok"), says("ok"), says("ok"))
    chat.ask(attachments=[attach("lease.md", LEASE)])
    for _ in range(3):
        chat.ask("Chatter. " * 450)
    provider.will(reads(), says("It begins so [2], and ends so [1]."))
    chat.ask()
    assert "<attachment" not in json.dumps(provider.requests[-1]) and "Clause 0:" in last_result(provider)
    assert listed(chat)[:2] == [(1, "lease.md", True), (2, "lease.md", True)]


def test_only_its_own_chat_finds_a_file_which_goes_with_that_chat(chat, api, agent, provider, attach, handbook):
    provider.will(searches("deposit"), says("ok"), searches("deposit"), says("ok"))
    (end,) = chat.ask(attachments=[attach("lease.md", LEASE)]).of_type("tool_end")
    api.chat(agent).ask()
    assert last_result(provider).startswith("Nothing was found")
    api.delete(chat.url)
    assert api.get(end["sources"][0]["url"]).status_code == 404
    assert not Document.objects.filter(base=None) and not Passage.objects.filter(text__contains="Clause")


def test_a_model_that_takes_no_tools_still_answers_and_the_user_is_told(chat, provider, attach):
    provider.will(lambda request: fails(400, "gemma does not support tools") if "tools" in request else says("ok"))
    for events in (chat.ask(attachments=[attach("lease.md", LEASE)]), chat.ask()):
        assert events.text == "ok" and events.of_type("notice")[0]["code"] == "files_out_of_reach"
    assert "You have no tools" in provider.requests[-1]["messages"][0]["content"]


def test_another_encoding_is_searched_anew_and_outdates_the_sources(chat, provider, upload, api, visitor):
    file = upload("lease.txt", f"{LEASE} Stadt: Köln, Zürich, Düsseldorf.".encode("cp1252")).json()["id"]
    provider.will(searches("deposit"), says("ok"), searches("deposit"), says("ok"))
    (end,) = chat.ask(attachments=[file]).of_type("tool_end")
    visitor.post(f"/attachments/{file}/encoding", data={"encoding": "cp1251"})
    assert api.get(end["sources"][0]["url"]).status_code == 410
    chat.ask()
    assert "Köln" in end["result"] and "Kцln" in last_result(provider) and Document.objects.count() == 1
