from datetime import timedelta

import httpx2
import pytest
from django.utils import timezone

from chatproject.accounts.models import OutgoingMail
from conversations.models import Status, Trigger, Turn
from conversations.triggers.firing import fire_due
from conversations.triggers.outcomes import follow_runs
from tests.admin.conftest import root, staff, staff_with  # noqa: F401
from tests.config.conftest import dump, load  # noqa: F401
from tests.support.api import _TLS
from tests.support.waiting import eventually

SECRET = "hook-secret-0123456789abcdef"
YEARLY = "0 8 1 1 *"


@pytest.fixture
def mails(settings, owner):
    """The subjects of what has been queued."""
    settings.EMAIL_URL, owner.email = "smtp://127.0.0.1:9", "owner@example.com"
    owner.save()
    return lambda: list(OutgoingMail.objects.order_by("pk").values_list("subject", flat=True))


@pytest.fixture
def morning(owner, agent):
    return Trigger.objects.create(name="morning", user=owner, agent=agent, prompt="List the refunds.", schedule=YEARLY)


@pytest.fixture
def issues(owner, agent):
    return Trigger.objects.create(name="issues", user=owner, agent=agent, prompt="Triage this.", secret=SECRET)


def outcomes(trigger):
    return list(trigger.runs.order_by("pk").values_list("outcome", "times"))


def make_due(trigger):
    Trigger.objects.filter(pk=trigger.pk, is_active=True).update(next_at=timezone.now() - timedelta(microseconds=1))


@pytest.fixture
def settle(server):
    """Waits for the turns, and makes the sweep that follows them."""

    def run():
        eventually(lambda: not Turn.objects.filter(status=Status.RUNNING).exists())
        server.run(follow_runs())

    return run


@pytest.fixture
def tick(server):
    """The trigger's time comes. Returns its latest run."""

    def run(trigger):
        make_due(trigger)
        server.run(fire_due())
        trigger.refresh_from_db()
        return trigger.runs.first()

    return run


def post(server, body=b"{}", name="issues", secret=SECRET, **headers):
    headers = {key.replace("_", "-"): value for key, value in headers.items()}
    if secret:
        headers["Authorization"] = f"Bearer {secret}"
    return httpx2.post(
        f"{server.url}/hooks/{name}", content=body, headers=headers, verify=_TLS, trust_env=False, timeout=60
    )
