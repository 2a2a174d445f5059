import html
import json

import pytest

from agents.tools.explanations import MAX_CHARS, explanation
from agents.tools.redaction import Redactor

SECRET = 's3cr3t<4f"1c9b7e'
PAGE = "<html><head><title>Denied</title><style>p {}</style></head><h1>Denied</h1><script>x()</script><p>Ask <b>IT</b>"


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ('{"jsonrpc": "2.0", "id": 1, "error": {"code": -32001, "message": "No seat"}}', "No seat · code: -32001"),
        ('{"wait": 30, "error": "busy", "error_description": "Slow down"}', "busy · Slow down · wait: 30"),
        ('{"detail": [{"msg": "Too long", "input": "my diary"}]}', "Too long"),
        ('{"message": "No", "access_token": "of another system"}', "No · access_token: ***"),
        ("Your plan has ended.\r\n\x1b[1mRenew\x00it", "Your plan has ended. · [1mRenew it"),
        (PAGE + " &amp; wait", "Denied · Ask IT & wait"),
        ("<?xml version='1.0'?><Error><Code>Expired</Code></Error>", "Expired"),
        ("\x00\x01\ufffd" * 100, ""),
        ("", ""),
    ],
)
def test_any_kind_of_body_becomes_one_line(body, said):
    assert explanation("", body, Redactor()) == said


def test_the_challenge_comes_first_and_is_not_repeated():
    challenge = r'Bearer realm="a, error=b", error=invalid_token, error_description="Not for \"us\", sorry"'
    assert explanation(challenge, '{"error": "invalid_token"}', Redactor()) == 'invalid_token · Not for "us", sorry'


@pytest.mark.parametrize("body", [SECRET, json.dumps({"error": SECRET}), f"<p>{SECRET}", f"<p>{html.escape(SECRET)}"])
def test_a_secret_is_masked_however_it_is_written(body):
    assert explanation("", body, Redactor([SECRET])) == "***"


def test_a_long_body_is_cut_after_masking():
    said = explanation("", "x" * (MAX_CHARS - 5) + SECRET + "y" * 10**6, Redactor([SECRET]))
    assert said.endswith("x***y…") and len(said) == MAX_CHARS
