import re
from datetime import timedelta
from html import unescape

import pytest
from django.db.models import Sum
from django.utils import timezone

from agents.models import Agent, LLMConfig
from agents.runtime.model import AnsweredCall, AssistantMessage, Prompt, UserMessage
from agents.runtime.parts import Text
from agents.runtime.provenance import Provenance
from chatproject.accounts.joining import join
from chatproject.accounts.models import User
from chatproject.core.deletion import run_steps
from conversations.chats.retention import sweep_abandoned_chats
from conversations.models import Attachment, DailyUsage, Message, Session, Share, SharedExchange, ToolRun, Turn
from conversations.sharing import copies, shares, snapshots
from tests.pages.conftest import hidden_fields
from tests.runtime.test_addresses import FETCH
from tests.sharing.steps import copied, shared
from tests.support.provider import calls, delta, finish, says
from tests.support.stored_chats import stored_chat
from tests.turns.test_history import seed


def create_from(visitor, preview, **fields):
    action = unescape(re.search(r'<form method="post" action="(\?[^"]*)"', preview.text)[1])
    return visitor.post(preview.url.path + action, data=hidden_fields(preview, 'class="inline"') | fields)


def test_nothing_that_happens_in_the_chat_changes_a_share(api, reader, chat, provider, visitor):
    provider.will([delta(content="The tide"), *finish("length")], says(" turns."), says("Another."))
    assert chat.ask("When?").ending == "truncated"
    path = shared(api, chat.id)
    before = reader.get(path).text.partition('id="messages"')[2]
    chat.carry_on().finish()
    api.patch(f"/api/agent-chat-sessions/{chat.id}", json={"title": "Renamed"})
    visitor.post(f"/chats/{chat.id}/messages/{chat.messages()[0]['id']}/edit", data={"content": "Edited"})
    assert chat.settled()["content"] == "Another."
    page = reader.get(path)
    assert "The tide" in before and page.text.endswith(before) and "Renamed" not in page.text
    assert "no-store" in page.headers["Cache-Control"] and page.headers["Referrer-Policy"] == "same-origin"


def test_what_was_previewed_is_shared_though_the_chat_has_moved_on(chat, provider, visitor):
    provider.will(says("First."), says("Later."))
    chat.ask("Old words")
    preview = visitor.get(f"/chats/{chat.id}/share")
    visitor.post(f"/chats/{chat.id}/messages/{chat.messages()[0]['id']}/edit", data={"content": "New words"})
    chat.settled()
    for _click in range(2):
        assert create_from(visitor, preview, name="Mine").status_code == 302
    page = visitor.get(Share.objects.get().path).text
    assert "Mine" in page and "First." in page and "Later." not in page and "New words" not in page
    # The title that the first message gave is not that of this branch.
    assert "Old words" not in visitor.get(f"/chats/{chat.id}/share").text


def test_a_reply_that_has_grown_since_the_preview_is_shown_again_first(owner, agent, visitor):
    session = stored_chat(owner, agent)
    preview = visitor.get(f"/chats/{session.pk}/share")
    session.messages.latest("pk").store([Text("Answer 1, and more")])
    again = create_from(visitor, preview, name="Typed")
    assert again.status_code == 409 and "and more" in again.text and 'value="Typed"' in again.text
    assert not Share.objects.exists()
    assert create_from(visitor, again).status_code == 302


def test_including_files_keeps_a_typed_title_and_shares_nothing_yet(owner, agent, visitor):
    path = f"/chats/{stored_chat(owner, agent).pk}/share"
    preview = visitor.post(f"{path}?files=1", data={"name": "Typed", "preview": ""}, follow_redirects=True)
    assert 'value="Typed"' in preview.text and "Leave out" in preview.text
    assert preview.request.method == "GET" and "Typed" not in str(preview.url) and not Share.objects.exists()


def test_a_running_reply_is_left_out(api, chat, provider, gate):
    provider.will(says("Done."), says("Half", gate))
    assert api.post(f"/api/agent-chat-sessions/{chat.id}/share").status_code == 409
    chat.ask()
    running = chat.send("Unanswered")
    running.until("delta")
    page = api.get(shared(api, chat.id)).text
    gate.set()
    running.finish()
    assert "Done." in page and "Half" not in page and "Unanswered" not in page


def test_only_the_owner_lists_and_revokes_and_a_reader_needs_a_login(api, reader, owner, agent, visit):
    session = stored_chat(owner, agent)
    route = f"/api/agent-chat-sessions/{session.pk}/share"
    first, second, third = (shared(api, session.pk, title=title) for title in "abc")
    assert shared(api, session.pk, title="a") == first
    assert {reader.request(method, route).status_code for method in ("GET", "POST", "DELETE")} == {404}
    assert first not in visit(reader.user).get("/shared/").text
    assert visit(None).get(first).headers["Location"] == f"/login?next={first}"
    ids = {each["title"]: each["id"] for each in api.get(route).json()["items"]}
    api.delete(f"{route}/{ids['a']}")
    assert second in visit(owner).get("/shared/").text
    visit(owner).post(f"/chats/{session.pk}/unshare?share={ids['b']}")
    assert [reader.get(path).status_code for path in (first, second, third)] == [404, 404, 200]
    assert api.delete(route).status_code == 204
    assert reader.get(third).status_code == reader.post(f"/api{third}/copy").status_code == 404
    assert not SharedExchange.objects.exists()


def test_a_share_ends_at_once_with_its_chat_or_user_and_follows_a_joined_account(api, reader, owner, agent):
    closed, kept = stored_chat(owner, agent), stored_chat(owner, agent)
    gone, path = shared(api, closed.pk), shared(api, kept.pk)
    Session.objects.filter(pk=closed.pk).update(is_deleted=True)
    assert reader.get(gone).status_code == 404
    boss = User.objects.create_superuser("boss")
    join(boss, boss, owner)
    assert "Shared by boss" in reader.get(path).text
    User.objects.filter(pk=boss.pk).update(is_active=False)
    assert reader.get(path).status_code == 404
    for boss.is_active in (False, True):
        boss.save()
    assert reader.get(path).status_code == 404


def test_a_copy_runs_nothing_again_and_counts_nothing_twice(api, reader, chat, provider, workbench, ledger, settings):
    book = calls(("book", {"ledger": str(ledger)}))
    provider.will(book, book, book)
    (first,) = chat.ask().of_type("approval_required")
    (waiting,) = chat.decide(first["call_id"]).finish().of_type("approval_required")
    spent = DailyUsage.objects.aggregate(Sum("tokens"), Sum("turns"))
    copy = copied(reader, shared(api, chat.id, with_tools=True))
    api.delete(f"/api/agent-chat-sessions/{chat.id}/share")
    meta = copy.reply()["meta"]
    assert [run["state"] for run in meta["mcp_tool_runs"]] == ["ok", "skipped"]
    assert "pending_approvals" not in meta and meta["usage"]["prompt_tokens"] == 0
    assert copy.decide(waiting["call_id"]).status in (400, 409) and copy.carry_on().status == 409
    assert DailyUsage.objects.aggregate(Sum("tokens"), Sum("turns")) == spent
    settings.MAX_TURNS_PER_MINUTE = 1
    assert copy.ask().ending == "awaiting_approval"
    assert ledger.read_text() == "booked\n" and ToolRun.objects.count() == 1


def test_a_copy_needs_the_agent_is_made_once_and_never_uses_a_draft(api, owner, stranger, agent, visit, monkeypatch):
    monkeypatch.setattr(copies, "EXCHANGES_PER_STEP", 20)
    path, other = shared(api, stored_chat(owner, agent, 30, uses_draft=True).pk), visit(stranger)
    form = hidden_fields(other.get(path), "/copy")
    assert "Answer 26" in other.get(f"{path}?page=2").text
    assert f"next={path}" in visit(None).post(f"{path}/copy", data=form).text
    Agent.objects.update(everyone=False)
    assert "/copy" not in other.get(path).text and other.post(f"{path}/copy", data=form).status_code == 404
    Agent.objects.update(everyone=True)
    assert (
        other.post(f"{path}/copy", data=form).headers["Location"]
        == other.post(f"{path}/copy", data=form).headers["Location"]
    )
    copy = stranger.chats.get()
    ids, parents = zip(*copy.messages.current().values_list("pk", "parent"), strict=True)
    assert len(ids) == 60 and parents == (None, *ids[:-1]) and not copy.uses_draft


def test_an_address_in_a_copied_message_is_not_the_readers_own(api, reader, owner, agent, provider, workbench):
    session = stored_chat(owner, agent)
    Message.objects.filter(role="user").update(content="Use https://theirs.example/a")
    copy = copied(reader, shared(api, session.pk))
    provider.will(
        *(calls(("recite", {"middle": f"https://{name}.example/a", "chars": 1})) for name in ("mine", "theirs"))
    )
    stream = copy.ask("And https://mine.example/a")
    assert len(stream.of_type("tool_end")) == 1
    assert stream.of_type("approval_required")[0]["made_up_addresses"] == ["https://theirs.example/a"]


@pytest.mark.parametrize(("is_copied", "made_up"), [(False, ()), (True, ("https://found.example/a",))])
async def test_nor_is_one_in_a_copied_result(is_copied, made_up):
    found = AnsweredCall(call_id="c1", name="search", arguments={}, result="https://found.example/a")
    exchange = (UserMessage("Look", is_copied=is_copied), AssistantMessage(calls=(found,)))
    provenance = Provenance(Prompt(exchanges=(exchange, (UserMessage("Go on"),))), set(), [FETCH])
    assert await provenance.made_up(FETCH, {"url": "https://found.example/a"}) == made_up


@pytest.mark.parametrize(("with_files", "ending"), [(True, "awaiting_approval"), (False, "complete")])
def test_nor_is_one_in_a_copied_file_that_has_left_the_history(
    api, reader, owner, agent, provider, workbench, with_files, ending
):
    """Without copied files, a search finds only what the reader has attached."""
    text = "The tide table is at https://found.example/a today.\n\n" + "Sand and shells. " * 1000
    session = stored_chat(owner, agent)
    file = Attachment.objects.create_with_file(b"x", user=owner, session=session, name="notes.txt", text=text)
    session.messages.earliest("pk").attachments.add(file)
    copy = copied(reader, shared(api, session.pk, with_files=with_files))
    if with_files:
        seed(copy, 2)
        Message.objects.filter(session=copy.id, role="user", is_copied=None).update(content="word " * 8000)
    else:
        own = Attachment.objects.create_with_file(b"x", user=reader.user, session_id=copy.id, name="a.txt", text=text)
        seed(copy, 1)
        Message.objects.filter(role="user").latest("pk").attachments.add(own)
    LLMConfig.objects.update(context_tokens=5000)
    recite = calls(("recite", {"middle": "https://found.example/a", "chars": 1}))
    provider.will(calls(("search_documents", {"query": "tide table"})), recite, says("Done."))
    stream = copy.ask()
    assert "https://found.example/a" in stream.of_type("tool_end")[0]["result"]
    assert stream.ending == ending


def test_a_long_copy_is_written_in_steps_and_one_that_is_revoked_meanwhile_leaves_nothing(
    api, reader, owner, agent, monkeypatch
):
    path, listed = shared(api, stored_chat(owner, agent, 3).pk), []

    def revoking_midway(steps):
        for step in steps:
            run_steps(iter([step]))
            listed.append((Message.objects.count(), Session.objects.listed_for(reader.user).count()))
            if len(listed) == 2:
                Share.objects.all().delete()

    monkeypatch.setattr(copies, "EXCHANGES_PER_STEP", 1)
    monkeypatch.setattr(copies, "run_steps", revoking_midway)
    assert reader.post(f"/api{path}/copy").status_code == 404
    assert listed[:2] == [(8, 0), (10, 0)]
    assert (Session._base_manager.count(), Message.objects.count()) == (1, 6)
    assert not Turn.objects.filter(source="copy").exists()


def test_a_copy_whose_process_died_is_swept_up(server, api, reader, owner, agent):
    path = shared(api, stored_chat(owner, agent).pk)
    dead, under_way, whole = (copied(reader, path).id for _copy in range(3))
    Session.objects.filter(pk__in=[dead, under_way]).update(is_listed=False)
    Session.objects.exclude(pk=under_way).update(updated_at=timezone.now() - timedelta(days=2))
    server.run(sweep_abandoned_chats())
    assert set(Session._base_manager.filter(user=reader.user).values_list("pk", flat=True)) == {under_way, whole}
    assert set(Turn.objects.filter(source="copy").values_list("session", flat=True)) == {under_way, whole}


@pytest.mark.parametrize(
    ("module", "limit", "status"),
    [(snapshots, "MAX_MESSAGES", 413), (snapshots, "MAX_CHARS", 413), (shares, "MAX_SHARES", 409)],
)
def test_limits_are_named(api, owner, agent, monkeypatch, module, limit, status):
    monkeypatch.setattr(module, limit, 0)
    refused = api.post(f"/api/agent-chat-sessions/{stored_chat(owner, agent).pk}/share")
    assert refused.status_code == status and " 0 " in refused.json()["error"]
