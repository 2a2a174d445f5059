import pytest
from django.urls import reverse

from agents.models import Agent
from agents.models.behaviour import Behaviour, digest
from conversations.evals.models import StoredScript
from tests.admin.conftest import colleague, remote, staff, staff_with  # noqa: F401
from tests.config.conftest import load  # noqa: F401
from tests.evals.scripts.conftest import chat_command, judge, pinned  # noqa: F401
from tests.support.provider import says

POLITE = "turns:\n  - say: Hi\n    expect: {contains: polite}\n"


@pytest.fixture
def script(agent):
    """Passes where the system prompt has the word "polite", given the `parrot` model."""
    return StoredScript.objects.create(agent=agent, name="Manners", text=POLITE)


@pytest.fixture
def parrot(provider):
    provider.will(lambda request: says(request["messages"][0]["content"]))


def address(agent, name, *args):
    return reverse(f"admin:agents_agent_{name}", args=[agent.pk, *args])


def press(browser, agent, name, version=None, **fields):
    """A button of a page that was opened just now."""
    seen = {"published": digest(Behaviour.published(Agent.objects.get(pk=agent.pk)))}
    return browser.client.post(address(agent, name, *([version.pk] if version else [])), seen | fields, follow=True)


def prompts(agent):
    """The published system prompt, and the draft's."""
    draft = agent.open_draft()
    return Agent.objects.get(pk=agent.pk).system_prompt, draft and draft.behaviour.system_prompt


def numbered(agent):
    return list(agent.versions.exclude(number=None).order_by("number"))


def run_on_draft(*options):
    return chat_command("--scripts-of", "helper", "--draft", *options)[0]
