"""The admin's pages, export_audit and retention."""

import html
import io
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from conversations.admin import audit
from conversations.audit import selection
from conversations.audit.records import record
from conversations.models import AuditRecord
from tests.admin.pages import url_of
from tests.audit.support import export, exported

LIST = "/admin/conversations/auditrecord/"


def call(at=None, **fields):
    return record("call", "", **{"at": at or timezone.now(), "tool": "refund", "outcome": "ok"} | fields)


def test_it_needs_a_permission_of_its_own(staff_with):
    entry = call()
    others, auditor = staff_with("^(?!view_auditrecord)"), staff_with("view_auditrecord", "auditor")
    for url in (LIST, url_of(entry)):
        assert (others.client.get(url).status_code, auditor.client.get(url).status_code) == (403, 200)


def test_the_list_shows_a_calls_amount_beside_its_other_arguments(root):
    call(arguments={"note": "As agreed. " * 20, "order_id": "A7", "amount": 9000})
    assert "amount: 9000" in root.client.get(LIST).text


def test_not_even_a_superuser_changes_it(root):
    entry = call()
    urls = [LIST, url_of(AuditRecord), url_of(entry), url_of(entry, "delete")]
    form = {"post": "yes", "action": "delete_selected", "_selected_action": entry.pk, "tool": "other"}
    assert [root.client.post(url, form).status_code for url in urls] == [403] * 4
    assert AuditRecord.objects.get(pk=entry.pk).tool == "refund"


def test_the_filters_agree_in_the_admin_and_the_export(root, settings):
    settings.TIME_ZONE = "Europe/Berlin"
    AuditRecord.objects.all().delete()
    late = datetime(2026, 3, 1, 22, 59, 59, 500, tzinfo=UTC)
    first = call(late, user="ann", agent="clerk", service="shop", session_id=5)
    second = call(late + timedelta(seconds=1), user="bob", decided_by="ann", decided_as="approver", outcome="denied")
    third = record("grant", "changed", user="ann", affected_user="ann", agent="clerk")
    for filters, expected in [
        ({"person": "ann"}, [first, second, third]),
        ({"person": "Ann"}, []),
        ({"person": "ann", "kind": "call", "agent": "clerk"}, [first]),
        ({"service": "shop", "tool": "refund", "session": "5"}, [first]),
        ({"outcome": "denied"}, [second]),
        ({"until": "2026-03-01"}, [first]),
        ({"since": "2026-03-02", "until": "2026-03-02"}, [second]),
        ({"since": "2026-03-01T23:00:00Z"}, [second, third]),
    ]:
        assert root.client.get(LIST, filters).context["entries"] == expected[::-1], filters
        options = [f"--{name}={value}" for name, value in filters.items()]
        assert [each["id"] for each in exported(*options)] == [each.pk for each in expected]


@pytest.mark.parametrize(("name", "value"), [("since", "soon"), ("until", "0001-01-01"), ("person", "a\x00")])
def test_a_bad_filter_shows_its_cause_and_no_records(root, name, value):
    page = root.client.get(LIST, {name: value})
    assert "errorlist" in page.text and page.context["entries"] == []
    with pytest.raises(CommandError, match=f"--{name}: "):
        export(f"--{name}={value}")


def test_pages_and_batches_miss_no_record_of_the_same_moment(root, monkeypatch):
    monkeypatch.setattr(audit, "RECORDS_PER_PAGE", 2)
    monkeypatch.setattr(selection, "BATCH", 2)
    now = timezone.now()
    made = [call(now, user="ann").pk for _each in range(5)]
    assert [each["id"] for each in exported("--person", "ann")] == made
    seen, links = [], ["?person=ann"]
    while links:
        page = root.client.get(LIST + html.unescape(links[0]))
        seen += [each.pk for each in page.context["entries"]]
        links = re.findall(r'href="([^"]+)">Older', page.text)
    assert seen == made[::-1]
    assert root.client.get(LIST, {"before": "x"}).status_code == 400


def test_text_stays_text_on_a_page_and_a_terminal(root):
    text = "<b>退款\x1b]0;x\x07\x9b\x7f\u202e\u2028\U000e0041"
    entry = call(tool=text, arguments={text: text}, changes={text: {"from": "a", "to": text}})
    for url in (LIST, url_of(entry)):
        page = root.client.get(url).text
        assert "&lt;b&gt;" in page and "<b>退款" not in page
    assert "U+202E" in root.client.get(LIST).text
    line = export("--kind", "call").removesuffix("\n")
    assert line.isprintable() and "退款" in line
    assert json.loads(line)["arguments"] == {text: text}


def test_retention_has_its_own_period_and_leaves_a_record(db, settings):
    def apply(*options):
        call_command("apply_retention", *options, stdout=(out := io.StringIO()))
        return out.getvalue().splitlines()[-1]

    long_ago = timezone.now() - timedelta(days=31)
    call(long_ago)
    kept = [call(long_ago, outcome="waiting").pk, call(long_ago + timedelta(days=2)).pk]
    settings.RETENTION_DAYS = 1
    assert apply() == "AUDIT_RETENTION_DAYS is 0, so every audit record is kept."
    settings.AUDIT_RETENTION_DAYS = 30
    assert [apply("--dry-run"), apply()] == ["Audit records to delete: 1", "Audit records deleted: 1"]
    *rest, deletion = exported()
    assert [each["id"] for each in rest] == kept
    assert (deletion["action"], deletion["details"]["count"]) == ("deleted", 1)


@pytest.mark.parametrize(
    ("subject_type", "name", "label"),
    [
        ("conversations.budget", "is_per_person", "For each person"),
        ("agents.mcpservice", "config.headers.X-Team", "Configuration · headers.X-Team"),
        ("agents.agentversion", "llm", "LLM config"),
        ("auth.group", "user", "Users"),
        ("agents.agent", "dropped_since", "Dropped_since"),
        ("gone.model", "colour", "Colour"),
    ],
)
def test_a_change_is_shown_under_its_fields_label(root, subject_type, name, label):
    entry = record("configuration", "changed", subject_type=subject_type, changes={name: {"from": 1, "to": 2}})
    assert f"<dt>{label}</dt>" in root.open(entry).text
