import httpx2
import pytest

from conversations.models import AuditRecord, Session, Trigger, TriggerRun
from tests.admin.pages import fresh, saved, url_of
from tests.support.api import _TLS
from tests.support.provider import says
from tests.triggers.conftest import SECRET

LIST = "/admin/conversations/trigger/"


def press(browser, trigger, button, **fields):
    return browser.client.post(url_of(trigger, "act"), {"do": button, **fields}, follow=True)


def test_a_superuser_sets_up_a_webhook_whose_secret_no_page_shows(root, owner, agent):
    fields = {"name": "issues", "user": owner.username, "agent": agent.pk, "prompt": "Triage."}
    assert "a schedule, a secret or both" in root.save(Trigger, **fields).text
    mistaken = root.save(Trigger, **fields, secret=SECRET, schedule="soon")
    assert "five fields" in mistaken.text and SECRET not in mistaken.text
    assert saved(root.submit(mistaken, schedule=""))
    trigger = Trigger.objects.get()
    page = root.open(trigger)
    assert "/hooks/issues" in page.text and SECRET not in page.text
    assert saved(root.submit(page, prompt="Triage it.")) and fresh(trigger).secret == SECRET
    assert "Another trigger has this name" in root.save(Trigger, **fields, secret=SECRET).text
    assert saved(root.save(trigger, remove_secret="on", schedule="0 8 * * *")) and fresh(trigger).secret == ""
    assert "five fields" in root.save(trigger, schedule="soon", time_zone="Nowhere").text
    records = AuditRecord.objects.filter(subject="issues", user="root", affected_user="owner")
    assert records.count() == 3 and SECRET not in str(list(records.values()))


def test_other_staff_see_and_pause_and_can_do_nothing_as_the_user(staff, staff_with, issues):
    page = staff.open(issues)
    assert "Triage this." in page.text and SECRET not in page.text and "Run now" not in page.text
    assert staff.open(Trigger).status_code == staff.submit(page, prompt="Mine").status_code == 403
    viewer = staff_with("view_trigger", "viewer")
    assert press(viewer, issues, "pause").status_code == 403
    assert viewer.client.get(url_of(TriggerRun, "changelist"), {"trigger__id__exact": issues.pk}).status_code == 200
    staff.client.post(LIST, {"action": "pause_selected", "_selected_action": issues.pk})
    staff.client.post(LIST, {"action": "resume_selected", "_selected_action": issues.pk})
    assert press(staff, issues, "resume").status_code == press(staff, issues, "run").status_code == 403
    assert fresh(issues).pause == "staff" and not TriggerRun.objects.exists()


@pytest.mark.parametrize(("permissions", "may_read"), [("_trigger", False), ("_trigger|read_conv", True)])
def test_a_users_own_prompt_is_read_like_their_chats(permissions, may_read, staff_with, owner, agent):
    own = Trigger.objects.create(user=owner, agent=agent, own_prompt="My diagnosis", schedule="0 8 * * *")
    browser = staff_with(permissions)
    assert "diagnosis" not in browser.client.get(LIST).text
    assert browser.client.get(LIST, {"own_prompt__contains": "diag"}).status_code == 400
    assert ("diagnosis" in browser.open(own).text) == may_read
    assert AuditRecord.objects.filter(kind="reading", affected_user="owner").exists() == may_read
    assert "diagnosis" not in str(list(AuditRecord.objects.values()))


def test_run_now_starts_one_chat_for_a_double_click_and_is_audited(root, morning, server, provider, settle):
    provider.will(says("Done."))
    client = httpx2.Client(
        base_url=server.url, trust_env=False, verify=_TLS, cookies={"sessionid": root.client.cookies["sessionid"].value}
    )
    client.get(url_of(morning))
    form = {"do": "run", "repeat_key": "once", "csrfmiddlewaretoken": client.cookies["csrftoken"]}
    for _click in range(2):
        assert client.post(url_of(morning, "act"), data=form).status_code == 302
        settle()
    assert Session.objects.get().user == morning.user and fresh(morning).next_at == morning.next_at
    assert AuditRecord.objects.filter(action="started", user="root", affected_user="owner").count() == 1
    assert "Complete" in root.open(morning).text and root.open(morning.runs.get()).status_code == 200


def test_an_agent_with_a_trigger_is_not_deleted(root, morning, agent):
    assert "Triggers: 1" in root.client.post(url_of(agent, "delete")).text and fresh(morning)
