import pytest
from django.contrib.admin.models import ADDITION, CHANGE, DELETION, LogEntry
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.urls import reverse

from conversations.evals.models import Outcome, Run, StoredScript
from conversations.models import AuditRecord, Feedback, Session, Turn
from tests.admin.pages import url_of
from tests.support.stored_chats import stored_chat
from tests.usage.support import spend

READINGS = "/admin/conversations/auditrecord/"


@pytest.fixture
def session(owner, agent):
    return stored_chat(owner, agent)


@pytest.fixture
def private_script(staff, session):
    staff.client.post(reverse("admin:script_from_session", args=[session.pk]))
    return StoredScript.objects.get()


def readings():
    return AuditRecord.objects.filter(kind="reading").order_by("pk")


def logged():
    return list(readings().values_list("user", "action", "affected_user", "session_id"))


def test_the_log_outlives_the_reader_the_author_and_the_chat(staff, root, owner, session):
    staff.open(session)
    assert "staff</td>" in root.open(session, "history").text
    for user in (staff.user, owner):
        root.submit(root.open(user, "delete"))
    assert not Session.objects.exists()
    assert logged() == [("staff", "conversation", "owner", session.pk)]
    for person, found in (("staff", 1), ("owner", 1), ("root", 0)):
        assert len(root.client.get(READINGS, {"kind": "reading", "person": person}).context["entries"]) == found


def test_the_log_needs_its_own_permission_and_nobody_can_change_it(staff_with, root, session):
    reader = staff_with("view_session|read_conversations")
    reader.open(session)
    assert reader.client.get(READINGS).status_code == 403
    for view in ("change", "delete"):
        assert root.client.post(url_of(readings().get(), view), {"post": "yes"}).status_code == 403


def test_ones_own_words_are_not_logged(staff, agent):
    assert "Question 1" in staff.open(stored_chat(staff.user, agent)).text
    assert logged() == []


def test_the_error_of_a_turn_without_a_chat_needs_the_permission_and_is_logged(staff, staff_with, owner):
    turn = spend(owner)
    Turn.objects.update(error_detail="quoted words")
    assert "quoted words" not in staff_with("view_turn", "viewer").open(turn).text
    assert "quoted words" in staff.open(turn).text
    assert logged() == [("staff", "error", "owner", None)]


def test_a_rated_reply_is_logged(staff, session):
    feedback = Feedback.objects.create(message=session.messages.last(), rating="up")
    assert "Question 1" in staff.open(feedback).text
    staff.client.post(reverse("admin:script_from_feedback", args=[feedback.pk]))
    staff.open(StoredScript.objects.get())  # which is not private
    assert logged() == [("staff", kind, "owner", session.pk) for kind in ("feedback", "copy")]


def test_a_private_script_and_its_results_are_logged(staff, agent, session, private_script):
    assert "Question 1" in staff.open(private_script).text
    outcome = Outcome.objects.create(run=Run.objects.create(agent=agent, user=staff.user), script=private_script)
    staff.client.get(reverse("admin:agents_agent_result", args=[agent.pk, outcome.pk]))
    assert logged() == [("staff", kind, "owner", session.pk) for kind in ("copy", "script", "result")]


def test_a_search_does_not_look_into_private_scripts(staff, private_script):
    def found():
        scripts = reverse("admin:publishing_storedscript_changelist")
        return staff.client.get(scripts, {"q": "Question"}).context["cl"].result_count

    assert found() == 0
    StoredScript.objects.update(is_private=False)
    assert found() == 1


def run_data_migration(app, name_ending):
    loader = MigrationExecutor(connection).loader
    (key,) = [key for key in loader.disk_migrations if key[0] == app and key[1].endswith(name_ending)]
    loader.disk_migrations[key].operations[-1].code(loader.project_state(key).apps, None)


def test_readings_that_were_kept_in_the_admins_history_are_moved(staff, owner, agent, session):
    gone = stored_chat(owner, agent)
    gone_id = gone.pk
    LogEntry.objects.log_actions(staff.user.pk, [session], CHANGE, "Read this conversation.")
    LogEntry.objects.log_actions(staff.user.pk, [gone], CHANGE, "查看了此对话。")
    LogEntry.objects.log_actions(staff.user.pk, [gone], DELETION)
    LogEntry.objects.log_actions(staff.user.pk, [agent], CHANGE, "Changed name.")
    gone.delete()
    times = list(LogEntry.objects.order_by("pk").values_list("action_time", flat=True)[:2])
    run_data_migration("conversations", "_reading")
    assert logged() == [("staff", "conversation", "owner", session.pk), ("staff", "conversation", "", gone_id)]
    assert [each.at for each in readings()] == times
    assert LogEntry.objects.count() == 2
    copied = AuditRecord.objects.filter(user="staff", kind="configuration").order_by("pk")
    assert [(each.action, each.subject_type, each.details) for each in copied] == [
        ("deleted", "conversations.session", None),
        ("changed", "agents.agent", {"admin_history": "Changed name."}),
    ]


def test_older_scripts_are_traced_to_their_chats(staff, owner, agent, session):
    def script(name, say="Something else"):
        return StoredScript.objects.create(agent=agent, name=name, text=f"turns:\n  - say: {say}\n")

    script(f"From session {session.pk}")
    renamed = script(f"来自对话 {session.pk}")
    LogEntry.objects.log_actions(staff.user.pk, [renamed], ADDITION)
    StoredScript.objects.filter(pk=renamed.pk).update(name="Renamed")
    Feedback.objects.create(message=session.messages.last(), rating="down")
    script("Rated", say="Question 1")
    script("Typed by staff")
    script("From session 99999")
    run_data_migration("publishing", "_trace_quoted_chats")
    traced = list(StoredScript.objects.order_by("pk").values_list("quoted_user", "quoted_session"))
    assert traced == [(owner.pk, session.pk)] * 3 + [(None, None)] * 2
