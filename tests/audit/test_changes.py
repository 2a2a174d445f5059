import re
from contextlib import suppress

from django.apps import apps
from django.contrib import admin
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, Permission
from django.core.management import call_command
from django.db import transaction
from django.test import RequestFactory
from django.utils import timezone

from agents.models import LLMConfig, OAuthRecord, PersonalKey, Rule
from chatproject.accounts.models import APIToken, User
from chatproject.core.actors import acting
from conversations.audit.watched import UNWATCHED, WATCHED
from conversations.evals.models import ScriptAttachment, StoredScript
from conversations.models import Session
from tests.accounts.steps import signed_in_user
from tests.admin.pages import SECRET, saved
from tests.audit.support import export, exported, recording
from tests.conftest import API_KEY, PASSWORD
from tests.support.servers import manage
from tests.support.stored_chats import stored_chat


def summary(records):
    return [(each.user, each.kind, each.action, each.subject) for each in records]


def test_every_model_is_either_watched_or_known_not_to_be():
    assert {model._meta.label for model in apps.get_models()} == WATCHED.keys() ^ UNWATCHED


def test_a_watch_names_only_fields_that_exist():
    for label, watch in WATCHED.items():
        names = {field.name for field in apps.get_model(label)._meta.get_fields()}
        assert {*watch.ignored, *watch.hidden, *watch.masks, *watch.settings} <= names, label


def test_whatever_the_admin_can_change_is_watched(root):
    request = RequestFactory().get("/")
    request.user = root.user
    changeable = {
        each.model._meta.label
        for page in admin.site._registry.values()
        for each in (page, *(inline(page.model, admin.site) for inline in page.inlines))
        if each.has_change_permission(request) or (each is page and each.has_delete_permission(request))
    }
    assert changeable - WATCHED.keys() == {"conversations.Session"}  # whose admin records its deletion


def test_a_form_makes_one_record_with_its_fields_and_links(root, owner):
    sales, permission = Group.objects.create(name="sales"), Permission.objects.get(codename="view_user")
    with recording() as records:
        changes = {"is_staff": "on", "groups": [sales.pk], "user_permissions": [permission.pk], "email": "a@b.example"}
        assert saved(root.save(owner, **changes))
        assert saved(root.save(owner))
    assert summary(records) == [("root", "grant", "changed", "owner")]
    assert (records[0].via, records[0].affected_user) == ("admin", "owner")
    assert records[0].changes == {
        "is_staff": {"from": False, "to": True},
        "email": {"from": None, "to": "***"},
        "groups": {"added": ["sales"]},
        "user_permissions": {"added": ["accounts.view_user"]},
    }


def test_what_staff_did_stays_when_they_are_deleted(staff, root, llm):
    staff.save(llm, model="larger")
    root.submit(root.open(staff.user, "delete"))
    assert not User.objects.filter(username="staff").exists()
    *_, change, _deactivation, deletion = exported("--person", "staff")
    assert (change["user"], change["changes"]["model"]) == ("staff", {"from": "scripted", "to": "larger"})
    assert (deletion["user"], deletion["action"]) == ("root", "deleted")
    assert "agents.change_llmconfig" in deletion["changes"]["user_permissions"]["removed"]


def test_deleting_a_group_says_who_and_what_lost_it(root, owner, agent, remote):
    finance = Group.objects.create(name="finance")
    finance.user_set.add(owner)
    agent.groups.add(finance)
    Rule.objects.create(service=remote, tool="refund", approvers=finance)
    with recording() as records:
        root.submit(root.open(finance, "delete"))
    rule, group = records
    assert (rule.tool, rule.changes) == ("refund", {"approvers": {"from": "finance", "to": None}})
    assert (group.changes["user"], group.changes["agents"]) == ({"removed": ["owner"]}, {"removed": ["Helper"]})


def test_deleting_another_persons_chat_is_recorded(root, owner, agent):
    session = stored_chat(owner, agent)
    with recording() as records:
        root.submit(root.open(session, "delete"))
    assert not Session.objects.exists()
    assert [(each.user, each.affected_user, each.session_id) for each in records] == [("root", "owner", session.pk)]


def test_a_script_is_named_by_its_number_since_its_name_can_quote_a_chat(agent):
    script = StoredScript.objects.create(agent=agent, name="My private question", text="turns: [private]")
    ScriptAttachment.objects.create(script=script, name="private.txt", data=b"private")
    assert exported("--agent", "helper")[-1]["subject"] == f"#{script.pk}"
    script.delete()
    assert not re.search(r"\bprivate", export())


def test_a_changed_secret_is_named_and_never_shown(remote, llm):
    with recording() as records:
        remote.config["headers"]["X-Key"] = f"new{SECRET}"
        remote.save()
        llm.api_key, llm.parameters = f"new{SECRET}", {"extra_body": {"api_key": SECRET}, "temperature": 0}
        llm.save()
    assert records[0].changes == {"config.headers.X-Key": {"from": "***", "to": "***"}}
    assert records[1].changes["api_key"] == {"from": "***", "to": "***"}
    assert records[1].changes["parameters.temperature"] == {"from": None, "to": 0}
    remote.delete()
    assert SECRET not in export() and API_KEY not in export()


CONFIG = """
llms:
  - {name: big, base_url: "http://127.0.0.1:9/v1", model: b, fallback: small, default: true}
  - {name: small, base_url: "http://127.0.0.1:9/v1", model: s}
mcp_services:
  - {name: shop, config: {url: "http://127.0.0.1:9/mcp"}, tools: {refund: ask}, in_view: [refund]}
agents:
  - {slug: clerk, name: Clerk, llm: big, system_prompt: Be kind., mcp_services: [shop], groups: [sales]}
"""


def test_a_config_file_records_only_what_it_changes(load, llm):
    with acting(None, "load_config"):
        load(CONFIG)
    assert exported("--kind", "configuration")[1]["changes"] == {"is_default": {"from": True, "to": False}}
    with recording() as records, acting(None, "load_config"):
        load(CONFIG)
        load(CONFIG.replace("kind.", "curt.").replace("refund: ask", "refund: allow"))
    tool, agent, publication = records
    assert (tool.service, tool.tool, tool.changes) == ("shop", "refund", {"policy": {"from": "ask", "to": "allow"}})
    prompt = {"system_prompt": {"from": "Be kind.", "to": "Be curt."}}
    assert agent.changes == prompt | {"version_number": {"from": 1, "to": 2}}
    assert (publication.kind, publication.agent, publication.agent_version) == ("publication", "clerk", "2")
    assert (publication.changes, publication.via) == (prompt, "load_config")


def test_a_change_and_its_undoing_are_two_records_once_committed(transactional_db, llm):
    with recording() as records, acting(None, "shell"):
        with suppress(ZeroDivisionError), transaction.atomic():
            LLMConfig.objects.create(name="never", base_url=llm.base_url, model="m")
            raise ZeroDivisionError
        for model in ("other", "scripted"):
            llm.model = model
            llm.save()
    assert [each.changes["model"]["to"] for each in records] == ["other", "scripted"]


def test_a_command_is_named_as_the_way_in(transactional_db):
    token = manage("create_token", "robot", "--create-user", "--group", "sales").stdout.strip()
    records = exported("--person", "robot")
    assert [(each["via"], each["kind"], each["action"]) for each in records] == [
        ("create_token", "grant", "added"),
        ("create_token", "token", "added"),
    ]
    assert records[0]["changes"]["groups"] == {"added": ["sales"]}
    assert token and token not in export() and APIToken.objects.get().digest not in export()


def test_tokens_are_recorded_however_they_end(root, owner):
    for name in ("one", "two"):
        APIToken.objects.issue(owner, name)
    with recording() as records:
        chosen = APIToken.objects.get(name="one").pk
        root.client.post("/admin/accounts/apitoken/", {"action": "revoke", "_selected_action": chosen})
        root.save(owner, is_active=None)
    revoked = [(each.user, each.subject, *each.changes) for each in records if each.kind == "token"]
    assert revoked == [("root", "one", "revoked_at"), ("root", "two", "revoked_at")]


def test_the_account_page_is_recorded_and_a_login_is_not(client, owner, remote):
    User.objects.update(password=make_password(PASSWORD, salt="weak"))  # which a login replaces
    PersonalKey.objects.create(service=remote, user=owner, value=SECRET, recipient="", saved_at=timezone.now())
    new = dict.fromkeys(["new_password1", "new_password2"], "another long one")
    with recording() as records:
        assert client.login(username="owner", password=PASSWORD)
        client.post(f"/account?service={remote.pk}", {"do": "remove_key"})
        client.post("/account", {"do": "change_password", "old_password": PASSWORD} | new)
    assert [(each.user, each.via, each.action, each.service) for each in records] == [
        ("owner", "page", "deleted", "remote"),
        ("owner", "page", "changed", ""),
    ]
    assert records[1].changes == {"password": {"from": "***", "to": "***"}}
    assert SECRET not in export()


def test_of_oauth_only_connecting_and_disconnecting_are_recorded(owner, remote):
    with recording() as records:
        OAuthRecord.objects.create(service=remote, user=owner, key="pending", value=SECRET)
        tokens = OAuthRecord.objects.create(service=remote, user=owner, key="tokens", value=SECRET)
        tokens.connected_at = timezone.now()
        tokens.save(update_fields=["connected_at"])
        tokens.value = "refreshed"
        tokens.save()
        OAuthRecord.objects.all().delete()
    assert [(each.action, each.affected_user, each.service) for each in records] == [
        ("added", "owner", "remote"),
        ("deleted", "owner", "remote"),
    ]


def test_groups_that_single_sign_on_sets_are_recorded(issuer):
    Group.objects.create(name="sales")
    for groups in (["sales"], ["sales"], []):
        issuer.claims["groups"] = groups
        signed_in_user()
    changes = [each["changes"].get("groups") for each in exported() if each.get("via") == "sso"]
    assert list(filter(None, changes)) == [{"added": ["sales"]}, {"removed": ["sales"]}]


def test_joining_accounts_leads_from_one_name_to_the_other(root, owner, stranger):
    APIToken.objects.issue(stranger, "theirs")
    with recording() as records:
        root.client.post(f"/admin/accounts/user/{owner.pk}/join/", {"other": "stranger"})
    assert summary(records) == [
        ("root", "grant", "joined", "owner"),
        ("root", "token", "changed", "theirs"),
        ("root", "grant", "deleted", "stranger"),
    ]
    assert records[0].affected_user == "stranger"
    assert records[1].changes == {"user": {"from": "stranger", "to": "owner"}}


def test_a_sync_names_its_files(handbook, tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "a.txt").write_text("Leave is 30 days.")
    with recording() as records:
        for _again in range(2):
            call_command("sync_knowledge", handbook.name, folder)
        (folder / "a.txt").unlink()
        call_command("sync_knowledge", handbook.name, folder, "--force")
    assert [each.changes for each in records] == [
        {"folder": {"from": "", "to": str(folder)}},
        {"files": {"added": ["a.txt"]}},
        {"files": {"removed": ["a.txt"]}},
    ]
