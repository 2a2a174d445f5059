import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest

from agents.models import Tool
from agents.tools import results
from agents.tools.redaction import Redactor
from agents.tools.results import read_result
from agents.tools.secret_values import secret_values
from tests.tools.support import Listener, add_service, call, tool, toolbox_of

KEY = "sk-live-4f1c9b7e2d8a6053c1e9b7a4"
WORDS = "correct-horse"  # secret only by its name or its place
AWKWARD = 'p@ss "wörd"/<1>+\\2'


def masked(text, config):
    return Redactor(secret_values(config)).text(text)


def basic(login):
    return base64.b64encode(login.encode()).decode()


@pytest.mark.parametrize(
    ("secret", "config"),
    [
        (WORDS, {"env": {"PGPASSWORD": WORDS}}),
        (WORDS, {"env": {"GITHUB_PAT": WORDS}}),
        (WORDS, {"env": {"DATABASE_URL": f"postgres://app:{WORDS}@db:5432/crm"}}),
        (WORDS, {"env": {"DSN": f"app:{WORDS}@tcp(db:3306)/crm"}}),
        (WORDS, {"env": {"CONNECTION": f"Server=db;User Id=app;Password={WORDS};"}}),
        (WORDS, {"env": {"HEADERS": json.dumps({"Authorization": f"Bearer {WORDS}"})}}),
        (WORDS, {"args": ["--api-key", WORDS]}),
        (WORDS, {"args": [f"--accessToken={WORDS}"]}),
        (WORDS, {"args": ["run", "-e", f"SLACK_TOKEN={WORDS}"]}),
        (WORDS, {"args": ["--header", f"Authorization:Bearer {WORDS}"]}),
        (WORDS, {"args": ["-c", f"exec server --token {WORDS}"]}),
        (WORDS, {"args": ["-c", f"API_KEY={WORDS} node server.js"]}),
        ("correct horse", {"env": {"CONNECTION": "Server=db;Password=correct horse;Uid=app"}}),
        ("docs", {"env": {"API_KEY": "docs"}}),
        ("~/x9!k", {"env": {"PASSWORD": "~/x9!k"}}),
        ("471108", {"env": {"LOGIN": '{"password": 471108}'}}),
        (basic(KEY * 3), {"env": {"SERVICE_ACCOUNT": basic(KEY * 3)}}),
        (WORDS, {"args": [f"redis://:{WORDS}@cache"]}),
        (WORDS, {"headers": {"Authorization": f"Bearer {WORDS}"}}),
        (WORDS, {"headers": {"Authorization": f"Basic {basic(f'ada:{WORDS}')}"}}),
        (WORDS, {"headers": {"Cookie": f"theme=dark; session={WORDS}"}}),
        (WORDS, {"url": f"https://mcp.example/?key={WORDS.replace('-', '%2D')}"}),
        (WORDS, {"client_secret": WORDS}),
        (basic(f"ada:{WORDS}"), {"url": f"https://ada:{WORDS}@mcp.example/"}),
        ("a/b#c@d", {"args": ["postgres://app:a/b#c@d@db/crm"]}),
        ("Tr0ub4dor&3", {"env": {"LOGIN": "Tr0ub4dor&3"}}),
        ("/k7MDENG+bPxRfiCY", {"env": {"AWS_SECRET_ACCESS_KEY": "/k7MDENG+bPxRfiCY"}}),
        ("4711", {"env": {"PIN": "4711"}}),
        (KEY, {"env": {"BILLING": KEY}}),
        (KEY, {"env": {"API_KEYS": f"first,{KEY}"}}),
        (KEY, {"args": [KEY]}),
        (KEY, {"url": f"https://mcp.example/{KEY}/sse"}),
        (basic(KEY), {"args": [basic(KEY)]}),
        (basic(KEY), {"env": {"PEM": f"-----BEGIN KEY-----\n{basic(KEY)}\n-----END KEY-----"}}),
    ],
)
def test_a_secret_is_found_by_its_name_its_place_or_its_look(secret, config):
    assert masked(f"It is {secret}.", config) == "It is ***."


def test_harmless_values_stay(tmp_path):
    env = {
        "NODE_ENV": "production",
        "USE_AUTH": "true",
        "AUTH": "false",
        "AUTH_TYPE": "oauth",
        "MAX_TOKENS": "4096",
        "DEFAULT_MINIMUM_TOKENS": "10000",
        "PROXY_AUTH": "basic",
        "DB_SCHEMA": "fy2024q1",
        "JIRA_PROJECT_KEY": "SHOP",
        "DB_KEYSPACE": "orders",
        "OAUTH_CALLBACK_PORT": "3334",
        "GIT_AUTHOR_NAME": "Ada Lovelace",
        "AWS_REGION": "us-east-1",
        "EMBEDDINGS": "text-embedding-3-small",
        "TZ": "America/Argentina/Buenos_Aires",
        "SLACK_CHANNEL_IDS": "C04A7B2K9QZ",
        "TENANT_ID": "0b8f6c1e-52d7-4a39-9c41-7e2f5d8a6b13",
        "TOKEN_URL": "https://login.example/oauth2/token",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "a1b2c3d4e5.json"),
        "NOTES": "~/notes/2f9a1c7e4b",
    }
    args = ["-y", "@modelcontextprotocol/server-filesystem@2026.8.31", str(tmp_path), "--port", "8080", "reports"]
    headers = {"Accept": "application/json", "Notion-Version": "2022-06-28"}
    text = " ".join([*env.values(), *args, *headers.values(), "https://mcp.example/billing/mcp?toolsets=issues"])
    assert masked(text, {"env": env, "args": args, "headers": headers, "url": text.split()[-1]}) == text


def test_only_the_password_of_an_address_is_masked_and_a_short_word_only_where_it_stands_alone():
    config = {"args": ["postgresql://reader:postgres@db/orders"]}
    assert masked(config["args"][0], config) == "postgresql://reader:***@db/orders"
    assert masked(r"a\npostgres b%3Apostgres", config) == r"a\n*** b%3A***"


@pytest.mark.parametrize(
    "escape",
    [
        lambda text: json.dumps(text)[1:-1],
        lambda text: json.dumps(json.dumps(text, ensure_ascii=False)[1:-1])[1:-1].replace("/", "\\/"),
        lambda text: repr(text)[1:-1],
        lambda text: quote(text).lower(),
        lambda text: quote(quote(text, safe="")),
        quote_plus,
        html.escape,
    ],
    ids=["JSON", "JSON twice", "repr", "URL", "URL twice", "form", "HTML"],
)
def test_an_escaped_secret_is_masked(escape):
    assert masked(f"({escape(AWKWARD)})", {"env": {"PASSWORD": AWKWARD}}) == "(***)"


def test_a_secret_that_the_server_cut_is_masked_but_not_another_key_of_its_kind():
    other = f"{KEY[:20]}00000000"
    assert masked(f"{KEY[:20]}... ...{KEY[-14:]} {other}", {"env": {"KEY": KEY}}) == f"***... ...*** {other}"


def test_shortening_a_result_leaves_no_piece_of_a_secret(monkeypatch):
    monkeypatch.setattr(results, "MAX_RESULT_CHARS", 1000)
    text = "." * (results.MAX_RESULT_CHARS * 9 // 10 - 9) + KEY + "." * results.MAX_RESULT_CHARS
    assert "sk-" not in read_result({"content": text}, Redactor([KEY])).text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "latin-1"])
def test_structured_content_and_text_files_are_masked_and_other_files_stay_whole(encoding):
    def file(name, media_type, data):
        blob = base64.b64encode(data).decode()
        return {"type": "resource", "resource": {"uri": name, "mimeType": media_type, "blob": blob}}

    archive = b"PK\x03\x04\xff" + KEY.encode()
    content = [file(f"{KEY}.txt", "text/plain", f"clé={KEY}".encode(encoding)), file("a.zip", "", archive)]
    result = read_result({"content": content, "structuredContent": {KEY: [AWKWARD]}}, Redactor([KEY, AWKWARD]))
    assert [file.data for file in result.files] == ["clé=***".encode(encoding), archive]
    assert (result.files[0].name, result.text.splitlines()[-1]) == ("___.txt", '{"***": ["***"]}')


async def test_nothing_that_a_server_sends_carries_its_secret(unruly):
    unruly.will(tools=[tool("act", description=f"Signs with {KEY}")])
    toolbox = await toolbox_of(await add_service(unruly.config | {"env": {"KEY": KEY, "STAGE": "production"}}))
    assert toolbox.tools[0].description == (await Tool.objects.aget()).definition["description"] == "Signs with ***"
    environment = json.loads((await call(toolbox, do="env")).text)
    assert (environment["KEY"], environment["STAGE"]) == ("***", "production")
    refusal = await call(toolbox, do="refuse")
    assert (refusal.outcome, refusal.text) == ("error", "The tool failed: The key *** is not valid")
    error = await call(toolbox, result={"content": f"401 in production for /?key={KEY}", "isError": True})
    assert (error.outcome, error.text) == ("error", "401 in production for /?key=***")
    listener = Listener()
    await call(toolbox, listener=listener, do="report")
    await call(toolbox, listener=listener, do="ask")
    assert (listener.steps[0][2].lstrip("."), listener.questions) == ("***", ["Which colour?***"])
    assert listener.schemas[0]["properties"]["colour"] == {"type": "string", "default": "***"}
