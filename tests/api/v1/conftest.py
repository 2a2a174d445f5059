import openai
import pytest

from tests.sources.conftest import handbook  # noqa: F401


@pytest.fixture
def sdk(api, server, agent):
    """It checks each answer and event against its own types."""
    url = f"{server.url}/v1"
    with openai.OpenAI(base_url=url, api_key=api.token, max_retries=0, _strict_response_validation=True) as client:
        yield client
