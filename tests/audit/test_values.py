import json

import pytest

from conversations.audit.records import record
from conversations.audit.values import MAX_ARGUMENT_CHARS, kept_arguments
from conversations.models import AuditRecord


@pytest.mark.parametrize(
    "name", ["password", "newPassword", "password2", "api_key", "X-API-Key", "accessToken", "client_secret", "pin"]
)
def test_a_value_under_a_secrets_name_is_masked_at_any_depth(name):
    arguments = {name: 1234, "users": [{"id": 7, name: {"old": "a", "new": ["b"]}}], "h": {"name": name, "value": "c"}}
    masked = {name: "***", "users": [{"id": 7, name: {"old": "***", "new": ["***"]}}]}
    assert kept_arguments(arguments) == masked | {"h": {"name": name, "value": "***"}}


def test_what_a_call_is_about_stays():
    names = "key issue_key idempotency_key max_tokens page_token token_id secret_name author signature shipping passes"
    arguments = dict.fromkeys(names.split(), "4f1c9b7e-2d6a-4c1e-9b7e-2d6a4f1c9b7e") | {"reset_password": True}
    arguments["text"] = "The bearer of this token may reset a password. See https://example.com:8443/a@b?page_token=1"
    assert kept_arguments(arguments) == arguments


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("postgres://app:hunter2@db/shop", "postgres://app:***@db/shop"),
        ("curl -H 'Authorization: Bearer abc123def456' x", "curl -H 'Authorization: Bearer ***' x"),
        ("/a?api_key=hunter2&amount=9", "/a?api_key=***&amount=9"),
        ('{"password": "two \\" words", "amount": 9}', '{"password": ***, "amount": 9}'),
        ("-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE", "-----BEGIN PRIVATE KEY-----***-----END PRIVATE"),
        ("use known%2Fsecret", "use ***"),
    ],
)
def test_a_secret_within_a_text_is_masked(text, masked):
    assert kept_arguments({"text": text}, ["known/secret"]) == {"text": masked}


def test_a_long_text_is_cut_with_a_sign_and_what_follows_it_stays():
    kept = kept_arguments({"letter": "x" * 1_000_000, "amount": 9000})
    assert kept == {"letter": "x" * 10_000 + "… [cut: 990,000 more characters]", "amount": 9000}


def nested(depth, width):
    return {str(number): nested(depth - 1, width) for number in range(width)} if depth else "x"


@pytest.mark.parametrize("value", [list(range(50_000)), nested(1, 9000), nested(4, 9), nested(200, 1)])
def test_any_shape_fits_the_limit_and_says_that_it_was_cut(value):
    text = json.dumps(kept_arguments({"value": value, "amount": 9000}), ensure_ascii=False)
    assert len(text) <= MAX_ARGUMENT_CHARS * 1.02 and "[cut: " in text and '"amount": 9000' in text


def test_nothing_in_a_name_or_a_value_breaks_the_write(db):
    odd = "a\x00b\ud800"
    arguments = kept_arguments({odd: [odd, float("nan"), float("inf"), 10**30]})
    record("call", "", tool=odd * 100, arguments=arguments, details={odd: odd})
    stored, clean = AuditRecord.objects.get(), "a\ufffdb\ufffd"
    assert (stored.arguments, stored.details) == ({clean: [clean, "nan", "inf", 10**30]}, {clean: clean})
    assert stored.tool == (clean * 100)[:254] + "…"
