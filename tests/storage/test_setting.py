import sys

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.views.debug import SafeExceptionReporterFilter

from agents.knowledge.child import in_child
from agents.tools.python.secrets import Secrets
from chatproject.core.storage_url import bucket_options

SECRET = "wJalrXUtnFEMI/K7MDENG+bPxRfi"
URL = f"https://AKIA4EXAMPLE7:{SECRET}@store.test/files"


def test_every_part_of_the_url_is_read():
    assert bucket_options("HTTP://key:secret@[::1]:8333/my.files/chat/v2/?region=eu-west-1&addressing=virtual") == {
        "endpoint_url": "http://[::1]:8333",
        "access_key": "key",
        "secret_key": "secret",
        "bucket_name": "my.files",
        "location": "chat/v2",
        "region_name": "eu-west-1",
        "addressing_style": "virtual",
    }


@pytest.mark.parametrize(
    ("written", "meant"),
    [*[(secret, secret) for secret in ("a/b+c=", "a@b:c/d", "a#b?c&d", "$a'b\"c", "5%")], ("a%2Fb%20%2541", "a/b %41")],
)
def test_a_secret_can_be_pasted_or_escaped(written, meant):
    options = bucket_options(URL.replace(SECRET, written))
    assert (options["secret_key"], options["endpoint_url"]) == (meant, "https://store.test")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        (f'"{URL}"', "Leave the quotes out"),
        (URL.replace("@", " @"), "holds a space"),
        (URL.replace("+", "%ff"), "as %25"),
        (URL.replace("store", "my_store"), "host has no _"),
        (URL.replace("store.", "store.."), "must have the form"),
        (URL.replace("https", "s3"), "must have the form"),
        (URL.removesuffix("/files"), "must have the form"),
        (URL.replace("@", "@x/y@").removesuffix("/files"), "must have the form"),
        (URL.replace(".test", ".test:99999"), "must have the form"),
        (f"{URL}/../other", "must have the form"),
        ("https://store.test/files", "must have the form"),
        (f"{URL}?secret={SECRET}", "takes only region"),
    ],
)
def test_a_mistake_is_named_without_the_secret(url, cause):
    with pytest.raises(ImproperlyConfigured, match=cause) as refusal:
        bucket_options(url)
    assert "wJalr" not in str(refusal.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "storages", None)
    with pytest.raises(ImproperlyConfigured, match="needs the s3 extra"):
        bucket_options(URL)


def test_the_key_reaches_no_debug_page_tool_result_or_child_process(use_storage, monkeypatch):
    use_storage(URL)
    monkeypatch.setenv("STORAGE_URL", URL)
    shown = str(SafeExceptionReporterFilter().get_safe_settings()) + Secrets().in_results.text(f"{URL} {SECRET}")
    assert "store.test" in shown and SECRET not in shown and "AKIA4" not in shown
    assert in_child(eval, "__import__('os').environ.get('STORAGE_URL')") is None
