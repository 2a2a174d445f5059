import datetime

import pytest
from django.core.exceptions import ValidationError

from agents.llm.presets import PRESETS, preset_of
from agents.models import LLMConfig

pytestmark = pytest.mark.django_db
URL = "https://llm.example/v1"


def cleaned(**fields):
    llm = LLMConfig(**{"name": "new", "model": "m", "base_url": URL} | fields)
    llm.full_clean()
    return llm


@pytest.mark.parametrize(
    ("provider", "typed", "stored"),
    [
        ("custom", f"\u200b {URL}/\u00a0\n", URL),
        ("custom", f"{URL}/chat/completions/", URL),
        ("custom", "HTTPS://llm.example/v1/responses#top", URL),
        ("custom", "http://responses", "http://responses"),
        ("custom", "http://a:b@[::1]:80/v1/chat/completions?api-version=1", "http://a:b@[::1]:80/v1?api-version=1"),
        ("custom", "https://api.openai.com/", "https://api.openai.com/v1"),
        ("custom", "https://acme.openai.azure.com/", "https://acme.openai.azure.com/openai/v1"),
        ("ollama", "http://box:11434", "http://box:11434/v1"),
        (" Mistral", "", "https://api.mistral.ai/v1"),
        ("local", "", ""),
    ],
)
def test_a_base_url_is_stored_in_one_form(provider, typed, stored):
    assert cleaned(provider=provider, base_url=typed).base_url == stored


def test_a_pasted_key_loses_its_padding():
    assert cleaned(api_key="\ufeff Bearer sk-abc\r\n").api_key == "sk-abc"


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("provider", "opnai", "openai"),
        ("base_url", "", "Enter the base URL"),
        ("base_url", "hush.example/v1", "http://"),
        ("base_url", "https://hush .example", "spaces"),
        ("base_url", "https://ann:hush/word@llm.example", "Percent-encode"),
        ("base_url", "https://[hush/v1", "host"),
        ("api_key", "hush\nhush", "line break"),
        ("api_key", "hush…", "ASCII"),
        ("parameters", [], "object"),
        ("parameters", {"stream": False, "messages": []}, "messages, stream"),
        ("parameters", {"temperature": float("nan")}, "plain JSON"),
        ("parameters", {"until": datetime.date(2030, 1, 1)}, "JSON"),
        ("timeout_seconds", float("inf"), "seconds"),
    ],
)
def test_a_mistake_is_named_at_its_field_without_repeating_a_secret(field, value, cause):
    with pytest.raises(ValidationError) as caught:
        cleaned(**{field: value})
    assert caught.value.message_dict.keys() == {field}
    assert cause in str(caught.value) and "hush" not in str(caught.value)


def test_a_model_cannot_be_its_own_fallback(llm):
    llm.fallback = llm
    with pytest.raises(ValidationError, match="own fallback"):
        llm.full_clean()


def test_a_new_default_replaces_the_old_one(llm):
    cleaned(is_default=True).save()
    assert LLMConfig.objects.get(is_default=True).name == "new"


@pytest.mark.parametrize(
    ("url", "preset"),
    [
        ("https://API.deepseek.com", "deepseek"),
        ("https://a.openai.azure.com", "azure"),
        ("https://notmistral.ai", "custom"),
    ],
)
def test_a_custom_config_is_recognised_by_its_host(url, preset):
    assert preset_of("custom", url) is PRESETS[preset]
