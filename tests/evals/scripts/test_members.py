import pytest
from django.contrib.auth.models import Group, Permission
from django.urls import reverse

from agents.models import Agent, Rule
from chatproject.accounts.models import APIToken, User
from chatproject.accounts.privileges import manageable_users, may_act_as_member
from chatproject.core.deletion import delete_in_batches
from conversations.evals.scripts.members import member_for
from conversations.models import ApprovalRequest, Budget, DailyUsage
from tests.evals.scripts.conftest import chat_command, expecting
from tests.support.provider import calls, says


@pytest.fixture
def support(db):
    return Group.objects.create(name="support")


def test_runs_at_the_same_time_each_have_just_their_group(run, support, owner, parrot, tmp_path):
    owner.groups.add(support, Group.objects.create(name="sales"))
    Agent.objects.update(system_prompt="<{{user.groups}}>")
    (tmp_path / "other.yaml").write_text("group: sales\n" + expecting("{contains: <sales>}"))
    options = (tmp_path / "other.yaml", "--parallel", 2, "--user", "owner")
    assert run("group: support\n" + expecting("{contains: <support>}"), *options)[0] == 0


def test_a_member_has_the_groups_access_and_spends_the_budget_of_whoever_runs_it(run, support, agent, provider):
    provider.will(says("Hello"))
    script = "group: support\n" + expecting("{}")
    Agent.objects.update(everyone=False)
    assert "This agent is not open to members of “support”" in run(script)[1]
    agent.groups.add(support)
    Budget.objects.create(name="Own", user=User.command_line(), max_tokens=1)
    Budget.objects.create(name="Support's", group=support, max_tokens=0)
    assert run(script)[0] == 0
    assert "“Own” is used up" in run(script)[1]
    assert DailyUsage.objects.get().user_id == User.command_line().pk
    assert not User.command_line().groups.exists()


def test_only_whoever_is_or_could_be_a_member_runs_as_one(run, support, owner, staff_with, provider):
    status, said = run("group: support\n" + expecting("{}"), "--user", "owner")
    assert (status, "Only members of “support”" in said, provider.requests) == (2, True, [])
    editor, manager = staff_with("^change_agent$").user, staff_with("^change_user$", "manager").user
    assert (may_act_as_member(editor, support), may_act_as_member(manager, support)) == (False, True)
    support.permissions.add(Permission.objects.get(codename="read_conversations"))
    assert not may_act_as_member(manager, support)


def test_nobody_gets_into_a_members_account(support, client):
    root = User.objects.create_superuser("root")
    member = member_for(root, support)
    assert member.username == "(root as support)"
    assert APIToken.objects.working(APIToken.objects.issue(member)) is None
    assert not manageable_users(root).contains(member)
    client.force_login(member)
    assert client.get("/").status_code == 302


def test_a_members_account_is_not_offered_as_a_person(support, client):
    client.force_login(User.objects.create_superuser("root"))
    member_for(User.command_line(), support)
    for page in ("admin:accounts_user_changelist", "admin:conversations_trigger_add"):
        response = client.get(reverse(page))
        assert (response.status_code, "as support)" in response.text) == (200, False)
    assert "There is no active user" in chat_command("--agent", "x", "--user", "(command line as support)", "Hi")[1]


def test_a_members_account_goes_with_its_person_and_not_with_their_name(support, owner, stranger):
    support.user_set.add(owner, stranger)
    first = member_for(owner, support)
    User.objects.filter(pk=owner.pk).update(username="renamed")
    User.objects.filter(pk=stranger.pk).update(username="owner")
    kept = member_for(stranger, support)
    assert kept != first and kept.username_confirmed  # its tools' folders would be the other's
    again = member_for(owner, support)
    assert (again, again.username) == (first, "(renamed as support)")
    delete_in_batches(User.objects.filter(pk=owner.pk))
    assert set(support.user_set.all()) == {stranger, kept}


def test_a_call_under_a_rule_is_held_even_if_an_approver_approves_it_in_the_script(run, support, pinned, provider):
    Rule.objects.create(service=pinned, tool="book", when="guests > 8", approvers=support)
    turn = "{say: Hi, approve: book, recorded: {tool: book, result: Booked}, expect: {held: book}}"
    script = f"agent: helper\ngroup: support\nturns: [{turn}]"
    provider.will(calls(("book", {"guests": 9})), says("ok"))
    assert (run(script)[0], "Booked" in str(provider.requests), ApprovalRequest.objects.exists()) == (0, False, False)
    provider.will(calls(("book", {"guests": 2})), says("ok"))
    assert "a rule to hold this call" in run(script.replace("approve: book, ", ""))[1]
