import pytest
from hypothesis import settings as hypothesis_settings

from agents.models import Agent, LLMConfig
from chatproject.accounts.models import User
from tests.support.provider import Provider

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
hypothesis_settings.load_profile("seeded")

API_KEY = "sk-test-4f1c9b7e2d6a"
PASSWORD = "correct horse battery"


@pytest.fixture
def provider():
    made = Provider()
    yield made
    made.close()


@pytest.fixture
def owner(db):
    return User.objects.create_user("owner", password=PASSWORD)


@pytest.fixture
def stranger(db):
    return User.objects.create_user("stranger", password=PASSWORD)


@pytest.fixture
def llm(db, provider):
    return LLMConfig.objects.create(
        name="main", base_url=provider.url, model="scripted", api_key=API_KEY, is_default=True, chat_api=True
    )


@pytest.fixture
def agent(llm):
    return Agent.objects.create(slug="helper", name="Helper", system_prompt="Be brief.", llm=llm, everyone=True)
