import io
from datetime import timedelta
from pathlib import Path

import pytest
from django.contrib.sessions.models import Session as Login
from django.core.management import CommandError, call_command
from django.utils import timezone

from chatproject.core import deletion
from conversations.chats import retention
from conversations.models import Attachment, Message, SentPiece, Session, Turn
from tests.support.provider import says
from tests.support.stored_chats import stored_chat
from tests.usage.support import rounds, spend


def ago(days):
    return timezone.now() - timedelta(days)


@pytest.fixture
def apply(settings, monkeypatch, transactional_db):
    monkeypatch.setattr(deletion, "BATCH", 2)

    def run(days, *options):
        settings.RETENTION_DAYS = days
        call_command("apply_retention", *options, stdout=(out := io.StringIO()))
        return out.getvalue().splitlines()

    return run


def upload(user, **fields):
    return Path(Attachment.objects.create_with_file(b"x", user=user, name="a.txt", **fields).file.path)


def test_old_chats_go_with_their_files_and_usage_stays(apply, api, agent, owner, provider):
    provider.will(says("ok"))
    chats = [api.chat(agent) for _ in range(4)]
    for chat in chats[:3]:
        chat.ask()
    file = upload(owner, session_id=chats[0].id)
    Session.objects.update(updated_at=ago(31), created_at=ago(90))
    Session.objects.filter(pk=chats[1].id).update(is_pinned=True)
    Session.objects.filter(pk=chats[3].id).update(updated_at=ago(29))
    used = rounds("prompt_tokens", "user_id")

    assert apply(0)[0] == "RETENTION_DAYS is 0, so every chat is kept."
    assert apply(30, "--dry-run")[0] == "Chats to delete: 3 (1 pinned)"
    assert Session.objects.count() == 4 and file.exists()
    assert apply(30)[0] == "Chats deleted: 3"
    assert Session.objects.get().pk == chats[3].id
    assert not (file.exists() or Message.objects.exists() or SentPiece.objects.exists())
    assert rounds("prompt_tokens", "user_id") == used and len(used) == 3


def test_a_chat_with_a_running_turn_stays(apply, chat, provider, gate):
    provider.will(says("Half", gate))
    stream = chat.send()
    stream.until("delta")
    Session.objects.update(updated_at=ago(31))
    assert apply(30, "--dry-run")[0] == "Chats to delete: 0 (0 pinned)"
    assert apply(30)[0] == "Chats deleted: 0"
    gate.set()
    assert stream.ending == "complete"


def test_what_is_used_after_it_was_listed_is_spared(apply, owner, agent, monkeypatch):
    chat = stored_chat(owner, agent, updated_at=ago(31))
    file = upload(owner, created_at=ago(8))

    def list_then_use(rows):
        for batch in deletion.batches(rows):
            Session.objects.update(updated_at=timezone.now())
            yield batch

    monkeypatch.setattr(retention, "batches", list_then_use)
    assert retention.delete_chats(ago(30)) == 0
    steps = list(deletion.deletion_steps(retention.stale_uploads()))
    Attachment.objects.update(session=chat)
    deletion.run_steps(iter(steps))
    assert Message.objects.count() == 2 and file.exists()


def test_stale_uploads_and_expired_logins_go_without_a_retention_period(apply, owner):
    stale, recent = [upload(owner, created_at=ago(8)) for _ in range(3)], upload(owner, created_at=ago(6))
    Login.objects.bulk_create(Login(session_key=f"key{days}", expire_date=ago(days)) for days in (-1, 1, 2, 3))
    assert apply(0, "--dry-run")[1:3] == ["Unsent uploads to delete: 3", "Expired logins to delete: 3"]
    assert apply(0)[1:3] == ["Unsent uploads deleted: 3", "Expired logins deleted: 3"]
    assert recent.exists() and not any(path.exists() for path in stale)
    assert Login.objects.get().pk == "key-1"


def test_a_providers_words_about_an_old_stateless_turn_go(apply, owner):
    for days in (31, 29):
        Turn.objects.filter(pk=spend(owner).pk).update(created_at=ago(days), error_detail="quoted")
    apply(30)
    assert list(Turn.objects.order_by("pk").values_list("error_detail", flat=True)) == ["", "quoted"]


def test_a_negative_period_is_refused(apply):
    with pytest.raises(CommandError, match="RETENTION_DAYS is -1"):
        apply(-1)
