import json

import pytest
from mcp_types import jsonrpc_message_adapter
from pydantic import ValidationError

from agents.tools.messages import read_leniently


def parse(before, **message):
    read_leniently()
    return jsonrpc_message_adapter.validate_json(before + json.dumps({"jsonrpc": "2.0", "id": 1, **message}))


@pytest.mark.parametrize("before", ["", "\ufeff", "working..."])
def test_a_result_survives_half_an_emoji_and_what_was_printed_before_it(before):
    assert parse(before, result={"content": "ok \ud83d"}).result == {"content": "ok \ufffd"}


@pytest.mark.parametrize(
    "ours",
    [
        {"method": "tools/call"},
        {"result": {}},
        {"result": {"action": "decline"}},
        {"error": {"code": 1, "message": ""}},
    ],
)
def test_a_log_line_that_quotes_our_own_message_is_not_taken_for_the_servers(ours):
    with pytest.raises(ValidationError):
        parse("Received: ", **ours)
