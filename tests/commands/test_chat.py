import io
import signal
import sys
from functools import partial
from pathlib import Path

import pexpect
import pytest
from django.conf import settings
from django.contrib.auth import authenticate
from django.core.management import CommandError, call_command

from conversations.models import Message, Session, Turn
from tests.support.provider import calls, fails, says, tool_results
from tests.support.servers import command_environment, manage
from tests.support.waiting import eventually
from tests.support.workbench import PIXEL

pytestmark = pytest.mark.django_db(transaction=True)


def test_the_answer_goes_to_stdout_and_tool_activity_to_stderr(workbench, provider, ledger):
    wanted = calls(("add", {"a": 20, "b": 22}), ("book", {"ledger": str(ledger)}), ("draw", {}))
    provider.will(wanted, lambda request: says("Sum: ", tool_results(request)[0]))
    done = manage("chat", "--agent", "helper", input="\ufeff你好\r\n")
    assert (done.returncode, done.stdout) == (0, "Sum: 42\n")
    assert done.stderr.splitlines()[:2] == ['-> add {"a": 20, "b": 22}', "<- add: 42"]
    assert "book (denied): This call needs a person's approval, and nobody could be asked" in done.stderr
    assert Path(done.stderr.splitlines()[-1].removeprefix("image-1.gif is saved as ")).read_bytes() == PIXEL
    assert "is saved" in tool_results(provider.requests[-1])[2]
    assert ledger.read_text() == ""
    assert Message.objects.first().content == "你好"


def test_model_text_cannot_drive_the_terminal(agent, provider):
    provider.will(says("a\x1b]0;title\x07b"))
    out = io.StringIO()
    call_command("chat", "Hi", agent="helper", stdout=out)
    assert out.getvalue() == "a\\u001b]0;title\\u0007b\n"


def test_the_built_in_account_may_use_every_agent_and_a_named_user_may_not(agent, owner, provider):
    agent.everyone = False
    agent.save()
    provider.will(says("ok"))
    call_command("chat", "Hi", agent="helper", stdout=io.StringIO())
    account = Session.objects.get().user
    assert not account.has_usable_password()
    assert authenticate(username=account.username, password="") is None
    with pytest.raises(CommandError, match="no agent “helper”"):
        call_command("chat", "Hi", agent="helper", user="owner")
    with pytest.raises(CommandError, match="no active user “nobody”"):
        call_command("chat", "Hi", agent="helper", user="nobody")


def test_a_failed_reply_is_an_error_with_its_cause(agent, provider):
    provider.will(fails(401, "That key is revoked"))
    with pytest.raises(CommandError, match="That key is revoked"):
        call_command("chat", "Hi", agent="helper")


def at_a_terminal():
    arguments = [str(settings.BASE_DIR / "manage.py"), "chat", "--agent", "helper"]
    hear_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits it ignored
    options = {"env": command_environment(), "preexec_fn": hear_ctrl_c, "encoding": "utf-8", "timeout": 60}
    return pexpect.spawn(sys.executable, arguments, **options)


def test_a_tools_link_is_shown_for_the_user_to_open_decline_or_stop(kiosk, provider):
    provider.will(calls(("buy", {}), ("buy", {}), ("buy", {})))
    asked = r"a page on pay\.example\s+https://pay\.example/order.*y/N"
    with at_a_terminal() as terminal:
        for wait_for, typed in (("> ", "Buy three"), (asked, "y"), (f"buy: accept.*{asked}", "")):
            terminal.expect(wait_for)
            terminal.sendline(typed)
        terminal.expect(f"buy: decline.*{asked}")
        terminal.sendintr()
        terminal.expect("stopped.*> ")
    assert kiosk.sold == ["ticket"]


def test_the_prompt_loop_asks_for_approval_and_ctrl_c_stops_a_reply(workbench, provider, ledger, gate):
    seats = [calls(("book", {"ledger": str(ledger), "entry": f"seat {seat}"})) for seat in ("\u200b2", 3, 4, 5)]
    provider.will(*seats, says("Booked."), says("Slowly", gate))
    answers = [(r"seat \\u200b2.*y/N", "n, by the window"), ("seat 3.*y/N", "y"), ("seat 4.*y/N", "a")]
    with at_a_terminal() as terminal:
        for wait_for, typed in (("> ", "Book it"), *answers, ("Booked.*> ", "More")):
            terminal.expect(wait_for)
            terminal.sendline(typed)
        terminal.expect("Slowly")
        terminal.sendintr()
        terminal.expect("stopped.*> ")
        terminal.sendeof()
        terminal.expect(pexpect.EOF)
        eventually(lambda: not terminal.isalive())
    assert terminal.exitstatus == 0
    assert ledger.read_text() == "seat 3\nseat 4\nseat 5\n"
    assert provider.requests[1]["messages"][-1]["content"].endswith("reason: by the window")
    saved = Turn.objects.order_by("pk").values_list("status", "message__content")
    assert list(saved) == [("complete", "Booked."), ("stopped", "Slowly")]
