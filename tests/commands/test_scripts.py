import io
from xml.etree import ElementTree

import pytest
from django.core.management import CommandError, call_command

from conversations.models import Session
from tests.support.provider import calls, fails, says

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def run(tmp_path, agent):
    def run_(text, *options):
        path, out = tmp_path / "script.yaml", io.StringIO()
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        try:
            call_command("chat", "--script", path, *options, stdout=out)
        except CommandError as error:
            return error.returncode, out.getvalue() + str(error)
        return 0, out.getvalue()

    return run_


def expecting(expect):
    return f"agent: helper\nturns:\n  - say: Hi\n    expect: {expect}\n"


@pytest.mark.parametrize(
    ("expect", "status"),
    [
        ("{contains: 1.10, not_contains: [six], matches: '^It', tools: []}", 0),
        ("{contains: cafe\u0301}", 0),
        ("{contains: [It, six]}", 1),
        ("{not_contains: 1.10}", 1),
        ("{matches: '^is'}", 1),
        ("{tools: add}", 1),
    ],
)
def test_expectations_decide_the_exit_status(run, provider, expect, status):
    provider.will(says("It is 1.10 at the café"))
    assert run(expecting(expect))[0] == status


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (expecting("{contians: six}"), "line 4, turns[0].expect.contians: Unknown key"),
        (expecting("{matches: '('}"), "not a regular expression"),
        ("agent: nobody\nturns: [Hi]", "no agent “nobody”"),
        ("agent: helper\nturns: []", "turns"),
    ],
)
def test_an_unusable_script_is_named_before_anything_runs(run, provider, script, cause):
    status, said = run(script)
    assert (status, provider.requests) == (2, [])
    assert "script.yaml" in said
    assert cause in said


def test_a_script_saved_on_windows_runs_as_one_conversation(run, provider, settings, owner):
    settings.MAX_TURNS_PER_MINUTE = 1
    provider.will(says("ok"))
    assert run("agent: helper \r\nturns:\r\n  - 你好\r\n  - no\r\n".encode("utf-16"), "--user", "owner")[0] == 0
    assert [message["content"] for message in provider.requests[-1]["messages"][1:]] == ["你好", "ok", "no"]
    assert not Session.objects.listed_for(owner).exists()


def test_only_listed_calls_are_approved(run, provider, workbench, ledger):
    provider.will(
        *[step for entry in "ab" for step in (calls(("book", {"ledger": str(ledger), "entry": entry})), says("ok"))]
    )
    turns = "[{say: One, expect: {tools: []}}, {say: Two, approve: [book], expect: {tools: [book]}}]"
    assert run(f"agent: helper\nturns: {turns}")[0] == 0
    assert ledger.read_text() == "b\n"


def test_junit_has_a_case_for_each_turn_and_a_failed_reply_fails(run, provider, tmp_path):
    provider.will(says("<ok>\x1b"), fails(401, "revoked"))
    report = tmp_path / "out" / "report.xml"
    assert run("name: two\nagent: helper\nturns: [One, Two]", "--junit", report)[0] == 1
    first, second = ElementTree.parse(report).findall("testsuite[@name='two']/testcase")
    assert first.find("failure") is None
    assert "revoked" in second.find("failure").get("message")
