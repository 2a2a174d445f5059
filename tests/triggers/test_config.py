import pytest
import yaml
from django.core.management import CommandError

from conversations.models import Trigger
from conversations.models.trigger import pause_triggers
from tests.triggers.conftest import SECRET, make_due

FILE = """
triggers:
  - {name: morning, agent: helper, user: owner, prompt: List refunds., schedule: 0 8 * * 1-5, time_zone: Europe/Berlin}
  - {name: issues, agent: helper, user: owner, prompt: Triage this., secret: "${HOOK_SECRET}", is_active: true}
"""


@pytest.fixture(autouse=True)
def _loaded(load, owner, agent, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    assert load(FILE) == ""


def state():
    return list(Trigger.objects.order_by("pk").values())


def test_a_dump_has_no_secret_and_no_users_own_schedule_and_loads_as_it_was(load, dump, owner, agent):
    Trigger.objects.create(user=owner, agent=agent, own_prompt="My own words", schedule="0 9 * * *")
    make_due(Trigger.objects.get(name="morning"))
    before, text = state(), dump()
    assert SECRET not in text and "My own words" not in text
    assert yaml.safe_load(text)["triggers"][1]["schedule"] == "0 8 * * 1-5"
    load(text), load(FILE)
    assert state() == before
    Trigger.objects.all().delete()
    assert "nothing starts it yet" in load(text)


def test_a_new_schedule_moves_the_next_time(load):
    before = Trigger.objects.get(name="morning").next_at
    load(FILE.replace("Europe/Berlin", "Asia/Tokyo"))
    assert Trigger.objects.get(name="morning").next_at not in (before, None)


@pytest.mark.parametrize("reason", ["user", "staff", "failures", "restored"])
def test_loading_again_undoes_no_pause_of_anothers(reason, load):
    pause_triggers(Trigger.objects.all(), reason)
    assert load(FILE).count("stays paused") == 2 and not Trigger.objects.filter(is_active=True).exists()
    load(FILE.replace("Triage this.", "Repaired."))
    assert Trigger.objects.get(name="issues").is_active == (reason == "failures")


def test_a_file_undoes_its_own_pause(load):
    load(FILE.replace("true", "false"))
    assert not Trigger.objects.get(name="issues").is_active
    load(FILE)
    assert Trigger.objects.get(name="issues").is_active


def test_a_mistake_names_its_cause_and_changes_nothing(load):
    before = state()
    for old, new, cause in [
        ("0 8 * * 1-5", "0 8 30 2 *", "line 3.*schedule.*No date"),
        ("0 8 * * 1-5", "*/5 * * * *", "line 3.*quotes"),
        ("0 8 * * 1-5", "0 8 * * 1,3", "line 3.*quotes"),
        ("Europe/Berlin", "Berlin", "Did you mean “Europe/Berlin”"),
        ("user: owner", "user: nobody", "no user “nobody”"),
        ("agent: helper", "agent: Helper", "no agent"),
        ("${HOOK_SECRET}", "too-short", "line 4.*at least 16"),
        ("name: issues", "name: morning", "twice"),
        ("name: issues", "name: new issues", "name.*letters"),
        ("time_zone", "timezone", "Did you mean “time_zone”"),
    ]:
        with pytest.raises(CommandError, match=cause):
            load(FILE.replace(old, new).replace("refunds", "changes"))
        assert state() == before
