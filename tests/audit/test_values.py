import pytest

from conversations.audit.records import record
from conversations.audit.values import kept_arguments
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
        (
            f"-----BEGIN PRIVATE KEY-----\n{'a/' * 32}\nabc=\n-----END PRIVATE",
            "-----BEGIN PRIVATE KEY-----***-----END PRIVATE",
        ),
        ("PASSWORD='one,two' --token=\"never-closed", "PASSWORD=*** --token=***"),
        ("use known%2Fsecret", "use ***"),
    ],
)
def test_a_secret_within_a_text_is_masked(text, masked):
    assert kept_arguments({"text": text}, ["known/secret"]) == {"text": masked}


@pytest.mark.parametrize(
    "arguments",
    [
        {"authorization": {"amount": 9000, "payee": "Eve"}, "token": {"symbol": "USDC", "value": "9000"}},
        {"payouts": {"Eve Pin": 9000, "eve@example.pass": "9,000.00"}},
        {"lines": [{"name": "pin", "value": 9000}, {"name": "secret", "value": {"payee": "Eve"}}]},
        {"sql": "/* password=' */ UPDATE refunds SET amount = 9000 /* ' */"},
        {"sql": "INSERT INTO refunds VALUES ('password=',9000,'Eve')"},
        {"sql": "UPDATE refunds SET note='token=' WHERE payee='Eve'"},
        {"text": 'secret="\nRefund 9000 to Eve'},
        {"text": "-----BEGIN PRIVATE KEY-----\nRefund 9000 to Eve\n-----END PRIVATE KEY-----"},
        {"payee": "Bearer DE89370400440532013000"},
        {"url": "https://shop.example:8443?amount=9000&to=eve@example.com"},
        {"body": '{"back":"https://shop.example","amount":9000,"to":"eve@example.com"}'},
    ],
)
def test_a_secrets_name_beside_an_amount_or_a_payee_hides_neither(arguments):
    assert kept_arguments(arguments) == arguments


def test_a_mapping_under_a_name_with_two_meanings_keeps_no_secret():
    kept = kept_arguments({"auth": {"user": "ada", "password": 1234, "key": "hunter2"}})
    assert kept == {"auth": {"user": "ada", "password": "***", "key": "***"}}


def test_a_user_cannot_blot_out_a_value_by_saving_it_as_their_key():
    arguments = {"amount": "9000.00", "to": "eve@example.com", "iban": "DE89370400440532013000"}
    assert kept_arguments(arguments, own_keys=arguments.values()) == arguments | {"iban": "***3000"}


def test_padding_pushes_nothing_out_of_the_record():
    deep = {"amount": 9000}
    for _level in range(60):
        deep = {"in": deep}
    arguments = dict.fromkeys(map(str, range(200)), "x" * 100) | {
        "items": [*range(6000), deep],
        "to": " " * 30_000 + "Eve",
    }
    assert kept_arguments(arguments) == arguments


def test_nothing_in_a_name_or_a_value_breaks_the_write(db):
    odd = "a\x00b\ud800"
    arguments = kept_arguments({odd: [odd, float("nan"), float("inf"), 10**30]})
    record("call", "", tool=odd * 100, arguments=arguments, details={odd: odd})
    stored, clean = AuditRecord.objects.get(), "a\ufffdb\ufffd"
    assert (stored.arguments, stored.details) == ({clean: [clean, "nan", "inf", 10**30]}, {clean: clean})
    assert stored.tool == (clean * 100)[:254] + "…"
