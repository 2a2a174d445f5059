import json

import pytest
from django.core.exceptions import ValidationError

from agents.config.pasted import MAX_CHARS, fill_placeholders, read_servers

ENTRY = '{"command": "npx", "args": ["-y", "files"], "env": {"PORT": 8080}}'
URL = "http://127.0.0.1:9/mcp"


def one(entry):
    (server,) = read_servers(json.dumps({"mcpServers": {"files": entry}}))
    return server


@pytest.mark.parametrize(
    "text",
    [
        '{"mcpServers": {"files": ENTRY}, "theme": "dark"}',
        '{"inputs": [{"id": "a"}], "servers": {"files": ENTRY}}',
        '{"editor.fontSize": 12, "mcp": {"servers": {"files": ENTRY}}}',
        '{"mcp.servers": {"files": ENTRY}}',
        '{"files": ENTRY}',
        '// a piece\n"files": ENTRY,',
        '"mcpServers": {"files": ENTRY}',
        "\ufeff{\r\n\t// mine\r\n\tmcpServers: {/* a */ 'files':\xa0ENTRY,},\r\n}",
        'Add this:\n```json\n{"mcpServers": {"files": ENTRY}}\n```\nand restart.',
        '{"name": "files", "command": "npx -y files", "env": {"PORT": "8080"}}',
        '{"mcpServers": [{"name": "files", "command": "npx", "args": "-y files", "env": {"PORT": 8080}}]}',
        '{"mcp": {"files": {"type": "local", "command": ["npx", "-y", "files"], "environment": {"PORT": 8080}}}}',
        '{"context_servers": {"files": {"command": {"path": "npx", "args": ["-y", "files"], "env": {"PORT": 8080}}}}}',
    ],
)
def test_each_clients_layout_gives_the_same_server(text):
    (server,) = read_servers(text.replace("ENTRY", ENTRY))
    assert (server.name, server.protocol, server.problem, server.ignored) == ("files", "stdio", "", [])
    assert server.config == {"command": "npx", "args": ["-y", "files"], "env": {"PORT": "8080"}}


@pytest.mark.parametrize(
    ("entry", "protocol"),
    [
        ({"url": URL}, "http"),
        ({"serverUrl": URL}, "http"),
        ({"httpUrl": URL + "/sse"}, "http"),
        ({"url": URL + "/sse?key=1"}, "sse"),
        ({"url": URL, "type": "SSE"}, "sse"),
        ({"url": URL, "type": "streamableHttp"}, "http"),
        ({"url": URL, "transport": "streamable_http"}, "http"),
        ({"url": URL, "transportType": "Streamable HTTP"}, "http"),
        ({"transport": {"type": "sse", "url": URL}}, "sse"),
    ],
)
def test_any_spelling_of_the_transport_is_understood(entry, protocol):
    server = one(entry)
    assert server.protocol == protocol and server.config["url"].startswith(URL)


def test_a_single_server_is_named_after_its_host():
    assert read_servers(json.dumps({"url": URL}))[0].name == "127.0.0.1"


def test_a_path_with_spaces_and_escaped_emoji_stay_whole():
    entry = {"command": "C:\\Program Files\\node.exe", "args": ["😀", 1.5]}
    assert one(entry).config == {"command": entry["command"], "args": ["😀", "1.5"]}


def test_disabled_servers_and_unused_keys_are_noted():
    server = one({"url": URL, "disabled": True, "autoApprove": ["wipe"]})
    assert (server.is_active, server.ignored) == (False, ["autoApprove"])
    assert not one({"url": URL, "enabled": False}).is_active


def test_placeholders_are_named_and_never_filled_from_the_environment(monkeypatch):
    monkeypatch.setenv("TOKEN", "the server's own")
    server = one({"command": "x", "args": ["${input:key}", "${TOKEN}", "<YOUR_KEY>", "${MODE:-fast}"]})
    assert server.placeholders == ["input:key", "TOKEN", "YOUR_KEY"]
    assert fill_placeholders(server.config, {"input:key": "k"})["args"] == ["k", "${TOKEN}", "<YOUR_KEY>", "fast"]


@pytest.mark.parametrize("bad", [5, {"args": []}, {"url": URL, "type": "websocket"}, {"command": "x", "env": ["A=1"]}])
def test_one_unusable_server_does_not_take_the_rest_along(bad):
    servers = read_servers(json.dumps({"mcpServers": {"bad": bad, "good": {"url": URL}}}))
    assert [bool(server.problem) for server in servers] == [True, False]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('```\n{"a":\n {"url": hush}}\n```', "line 3, column 10"),
        ('{"a": {"url": "x"}, "a": {"url": "y"}}', "“a” is there twice"),
        ('{"mcpServers": {}}', "No MCP server"),
        ("", "not valid JSON"),
        ("[" * 5000, "nested too deeply"),
        (" " * (MAX_CHARS + 1), "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_unusable_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValidationError, match=cause):
        read_servers(text)
