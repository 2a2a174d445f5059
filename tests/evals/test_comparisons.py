from dataclasses import replace

import pytest
from django.contrib.auth.models import Group
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from agents.models import AgentVersion, LLMConfig, Rule, Tool
from agents.models.behaviour import Behaviour, Ref
from agents.versions import changes
from conversations.evals import runs
from conversations.evals.models import Outcome, Run, StoredScript
from conversations.evals.scripts.figures import Figures
from conversations.evals.scripts.results import Attempt, Failure, TurnResult
from conversations.models import Attachment
from tests.evals.conftest import address, press, run_on_draft
from tests.evals.scripts.conftest import chat_command
from tests.files.conftest import stored_files  # noqa: F401
from tests.sources.conftest import handbook  # noqa: F401
from tests.sources.steps import searches
from tests.support.provider import fails, says
from tests.support.stored_chats import stored_chat

JUDGED = "judge: wise\nturns:\n  - say: Hi\n    expect: {rubric: Kind.}\n"


def drafted(agent, **fields):
    """Without the agent's form, which takes longer than most of these tests."""
    behaviour = replace(Behaviour.published(agent), system_prompt="Be polite.", **fields)
    return changes.save_draft(agent, changes.Author(AgentVersion.Origin.ADMIN), behaviour)


@pytest.fixture
def draft(agent, script):
    return drafted(agent)


@pytest.fixture
def plan(monkeypatch, agent):
    """Presses Run, and gives the prompts and LLM configs of what would have run."""

    def plan_(browser, **fields):
        planned, real = [], runs.plan_run
        with monkeypatch.context() as patch:
            patch.setattr(runs, "plan_run", lambda *args: planned.extend(args[2]) or real(*args))
            browser.client.post(address(agent, "run"), {"repeat": 1, **fields})
        Run.objects.update(has_ended=True)
        return [(task.version.behaviour.system_prompt, task.other_llm) for task in planned]

    return plan_


def test_the_versions_stand_side_by_side_with_replies_reasons_and_cost(
    transactional_db, staff, agent, draft, judge, provider
):
    StoredScript.objects.update(text=JUDGED)
    LLMConfig.objects.filter(name="main").update(input_price=1000, output_price=1000)
    provider.will(says("Go away"), says("<i>Rude</i>.\nVERDICT: FAIL"))
    chat_command("--scripts-of", "helper")
    provider.will(says("Welcome"), says("<i>Warm</i>.\nVERDICT: PASS"))
    assert run_on_draft() == 0
    cost = Outcome.objects.last().attempts[0].turns[0].cost
    for url in (address(agent, "release"), address(agent, "result", Outcome.objects.last().pk)):
        page = staff.client.get(url).text
        shown = [
            "Go away",
            "Welcome",
            "&lt;i&gt;Rude",
            "&lt;i&gt;Warm",
            "0 of 1 (0%)",
            "1 of 1 (100%)",
            f"{cost:.3f} (",
        ]
        assert [text for text in shown if text not in page] == []


@pytest.mark.usefixtures("handbook")
def test_replies_from_the_knowledge_are_not_private(staff, agent, script, provider):
    provider.will(searches("parental leave"), says("Half a year"))
    chat_command("--scripts-of", "helper")
    assert "Half a year" in staff.client.get(address(agent, "release")).text


def test_totals_leave_out_setting_up_and_weigh_each_script_alike():
    good = Attempt(turns=[TurnResult(say="Hi", seconds=5, setup_seconds=4, tokens=10, cost=0.5)])
    bad = Attempt(turns=[TurnResult(say="Hi", seconds=2, failures=[Failure(expected="a", actual="b")])])
    total = Figures.together([Figures.of([good] * 19), Figures.of([bad])])
    assert (total.pass_rate, total.time, str(total.agent)) == ("50% on average", "3.0 s", "0.50 (10 tokens)")
    assert Figures.together([Figures.of([good] * 2), Figures.of([bad, good])]).pass_rate == "3 of 4 (75%)"


def test_a_result_on_another_llm_is_shown_and_never_counts(transactional_db, staff, agent, draft, llm, judge, parrot):
    assert run_on_draft("--llm", "wise", "--llm", "main") == 0
    assert "has not been run on this draft" in changes.objections(draft)[0]
    assert staff.client.get(address(agent, "release")).text.count("Draft, on another LLM config") == 2
    assert "has not been run on this draft" in changes.objections(drafted(agent, llm=Ref(judge.pk, judge.name)))[0]


def test_no_fallback_answers_for_the_other_llm(transactional_db, draft, llm, judge, provider):
    LLMConfig.objects.filter(name="wise").update(fallback=llm)
    provider.will(lambda request: fails(401, "no") if request["model"] == "judging" else says("polite"))
    status, said = chat_command("--scripts-of", "helper", "--draft", "--compare", "wise")
    assert (status, [request["model"] for request in provider.requests]) == (1, ["scripted", "judging"])
    assert ("PASS Manners\n" in said, "FAIL Manners, on wise" in said, "0 of 1 (0%)" in said) == (True, True, True)
    assert changes.objections(draft) == []
    assert chat_command("--scripts-of", "helper", "--llm", "gone")[0] == 2


def test_real_effects_are_repeated_only_on_request(plan, staff, agent, pinned, script, judge):
    drafted(agent)
    both = [("Be brief.", None), ("Be polite.", None)]
    assert plan(staff) == both
    assert plan(staff, llm=judge.pk) == [("Be polite.", judge)]
    Tool.objects.filter(name="book").update(policy="allow")
    assert plan(staff) == both[1:]
    assert "change things twice: Manners" in staff.client.get(address(agent, "release")).text
    assert plan(staff, published_too="on") == both
    StoredScript.objects.update(text="recorded: []\nturns: [Hi]")
    assert plan(staff) == both


def test_the_admin_runs_no_script_that_is_unusable_or_of_anothers_group(plan, staff_with, agent, script):
    editor = staff_with("^change_agent$")
    Group.objects.create(name="payroll")
    StoredScript.objects.update(text="group: payroll\nturns: [Hi]")
    assert "“Manners” was not run. Only members of “payroll”" in press(editor, agent, "run", repeat=1).text
    StoredScript.objects.create(agent=agent, name="Judged", text=JUDGED)
    assert "There is no active LLM config “wise”" in press(editor, agent, "run", repeat=1).text
    assert not Run.objects.exists()


def test_a_change_to_the_judge_or_a_rule_voids_what_rested_on_it(plan, staff, agent, pinned, script, judge):
    rule = Rule.objects.create(service=pinned, tool="book", approvers=Group.objects.create(name="managers"))
    StoredScript.objects.update(text=JUDGED.replace("{", "{held: book, "))
    draft, wise = drafted(agent), LLMConfig.objects.filter(name="wise")
    plan(staff)
    Outcome.objects.update(attempt_count=1, pass_count=1)
    wise.update(api_key="new", input_price=3)
    assert changes.objections(draft) == []
    wise.update(model="other")
    assert changes.objections(draft) == ["“Manners” has not been run since a change to the judge “wise”."]
    wise.delete()
    rule.delete()
    assert all(name in changes.objections(draft)[0] for name in ("the judge “wise”", "the rules for “book”"))


def test_a_stored_script_attaches_its_own_files_and_none_from_the_disk(
    transactional_db, staff, agent, script, draft, provider, tmp_path
):
    (path := tmp_path / "notes.txt").write_text("On the disk")
    text = f"turns: [{{say: Hi, attach: '{path}'}}]"
    assert "This script has no file “notes.txt”" in staff.save(script, text=text).text
    staff.save(script, text=text, added_files=SimpleUploadedFile("notes.txt", b"Stored"))
    provider.will(says("ok"))
    assert (run_on_draft(), changes.objections(draft)) == (0, [])
    assert "\nStored\n" in provider.requests[0]["messages"][-1]["content"]
    assert "This script has no file" in staff.save(script, removed_files="notes.txt").text
    staff.save(script, added_files=SimpleUploadedFile("notes.txt", b"Newer"))
    assert "a change to the file “notes.txt”" in changes.objections(draft)[0]


def test_a_script_made_of_a_chat_takes_the_files_only_of_ones_own(transactional_db, staff, owner, agent):
    def made_of_chat(user):
        chat = stored_chat(user, agent, exchanges=2)
        for message in chat.messages.filter(role="user"):
            file = Attachment.objects.create_with_file(message.content.encode(), user=user, session=chat, name="a.txt")
            message.attachments.add(file)
        staff.client.post(reverse("admin:script_from_session", args=[chat.pk]))
        return StoredScript.objects.get(quoted_session=chat)

    own = made_of_chat(staff.user)
    sent = [own.needs().files[name]().read() for turn in own.script.turns for name in turn.attach]
    assert sent == [b"Question 1", b"Question 2"]
    anothers = made_of_chat(owner)
    assert (anothers.file_names(), "This message had files" in anothers.text) == (set(), True)
