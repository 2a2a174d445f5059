import io

import pytest
from django.core.management import CommandError

from agents.models import LLMConfig
from chatproject import first_run
from chatproject.offered_endpoint import choose_model
from tests.conftest import API_KEY
from tests.support.waiting import free_port


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def offered(start, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f" {provider.url}/chat/completions")
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)


def test_without_a_terminal_the_endpoint_is_taken_and_announced(start, offered, provider):
    output = start()

    llm = LLMConfig.objects.get(is_default=True, chat_api=True)
    assert (llm.base_url, llm.api_key, llm.model) == (provider.url, API_KEY, "scripted")
    assert "scripted at 127.0.0.1" in output and API_KEY not in output


@pytest.mark.parametrize(("typed", "model"), [("\n\n", "scripted"), ("y\nother\n", "other"), ("n\n", "mine")])
def test_at_a_terminal_the_person_decides(start, offered, monkeypatch, typed, model):
    monkeypatch.setattr("sys.stdin", Terminal(typed))
    start()
    assert LLMConfig.objects.get().model == model


def test_a_key_alone_means_openai(start, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    monkeypatch.setenv("OPENAI_MODEL", "named")  # so nothing is asked of it

    start()

    llm = LLMConfig.objects.get()
    assert (llm.base_url, llm.api, llm.model) == ("https://api.openai.com/v1", "responses", "named")


def test_later_runs_ignore_the_variables(start, provider, monkeypatch):
    start()
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    start()
    assert LLMConfig.objects.get().provider == "local"


@pytest.mark.parametrize(("url", "cause"), [("127.0.0.1:{}", "start with http"), ("http://127.0.0.1:{}", "Listing")])
def test_an_unusable_endpoint_is_an_error_and_the_next_run_is_still_the_first(start, served, monkeypatch, url, cause):
    monkeypatch.setenv("OPENAI_BASE_URL", url.format(free_port()))

    with pytest.raises(CommandError, match=cause):
        start()

    assert not (first_run.is_done() or served.called)


def test_a_model_that_can_chat_is_chosen():
    assert choose_model(["nomic-embed-text", "qwen3:8b", "llama3"]) == "qwen3:8b"
    assert choose_model(["tts-1", "gpt-4", "gpt-4o-mini", "gpt-5.10-mini", "gpt-5.4-mini"]) == "gpt-5.10-mini"
    with pytest.raises(ValueError, match="no chat model"):
        choose_model(["whisper-1"])
