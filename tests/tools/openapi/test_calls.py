import asyncio
import gzip
import json

import pytest

from agents.runtime.snapshots import ServiceSnapshot
from agents.tools.openapi.delivery import deliver
from tests.tools.openapi.support import KEY, defined

QUERY_KEY = "q7w8e9r0t1y2"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


@pytest.fixture
def call(site):
    async def call(method="get", *answers, seconds=60):
        site.answers = list(answers)
        config = site.config | {"query": {"api_key": QUERY_KEY}}
        service = ServiceSnapshot(
            id=1, name="shop", protocol="openapi", config=config, timeout_seconds=seconds, folder_name=""
        )
        return await deliver(service, "it", defined("/things", method), {})

    return call


async def test_json_comes_without_indentation_and_with_its_numbers_as_they_are(call, site):
    content = b'{\n  "name": "\\u5f20 \\"a\\"",\n  "price": 1.10\n}\n'
    result = await call("get", (200, {"Content-Type": "application/json"}, content))
    assert (result.outcome, result.text) == ("ok", '{"name": "张 \\"a\\"","price": 1.10}')
    assert (site.calls[0].path, site.calls[0].headers["Authorization"]) == (
        f"/things?api_key={QUERY_KEY}",
        f"Bearer {KEY}",
    )


async def test_secrets_are_masked_and_paging_is_told(call):
    headers = {"Link": f'</things?page=2&api_key={QUERY_KEY}>; rel="next"', "X-Total-Count": 41, "Server": "x"}
    result = await call("get", (200, headers, {"token": KEY}))
    assert result.text == '{"token": "***"}\n[link: </things?page=2&api_key=***>; rel="next"]\n[x-total-count: 41]'


async def test_no_cookie_is_kept_or_shown(call, site):
    result = await call("head", (200, {"Set-Cookie": "sid=ada", "ETag": "v7"}, b""))
    await call()
    assert "v7" in result.text
    assert "ada" not in result.text
    assert site.calls[1].headers["Cookie"] is None


@pytest.mark.parametrize(
    ("answer", "outcome", "text"),
    [
        ((204, {}, b""), "ok", "HTTP 204 No Content"),
        ((200, {"Content-Type": "text/plain; charset=hex"}, b"fine"), "ok", "fine"),
        ((200, {}, b"\xfe\x01\x02"), "ok", "[The file things.bin (application/octet-stream, 3 bytes)]"),
        ((202, {}, {"job": 1}), "ok", 'HTTP 202 Accepted\n{"job": 1}'),
        ((200, {"Content-Type": "text/plain; charset=gbk"}, "你好".encode("gbk")), "ok", "你好"),
        (
            (400, {}, {"errors": [{"field": "amount"}]}),
            "error",
            'HTTP 400 Bad Request\n{"errors": [{"field": "amount"}]}',
        ),
        ((404, {}, b"<style>p{}</style><p>No such thing</p>"), "error", "HTTP 404 Not Found\nNo such thing"),
    ],
)
async def test_what_the_model_is_told(call, answer, outcome, text):
    result = await call("post", answer)
    assert (result.outcome, result.text) == (outcome, text)


async def test_images_and_downloads_become_files(call):
    image = await call("get", (200, {"Content-Type": "image/png"}, PNG))
    assert [(file.name, file.media_type, file.data) for file in image.files] == [("things.png", "image/png", PNG)]
    headers = {"Content-Type": "text/csv", "Content-Disposition": 'attachment; filename="../sales.csv"'}
    table = await call("get", (200, headers, f"key\n{KEY}".encode()))
    assert table.text.startswith("key\n***\n")
    assert [(file.name, file.data) for file in table.files] == [("sales.csv", b"key\n***")]


@pytest.mark.parametrize(
    ("media_type", "told"), [("text/plain", "Only its first 9 MB"), ("image/png", "more than 20 MB")]
)
async def test_an_answer_is_read_only_up_to_a_limit(call, media_type, told):
    packed = gzip.compress(b"a " * 2**19) * 500
    result = await call("get", (200, {"Content-Type": media_type, "Content-Encoding": "gzip"}, packed))
    assert told in result.text
    assert len(result.text) < 10_000_000
    assert not result.files


async def test_a_read_follows_a_redirect_only_on_its_own_host(call, site, elsewhere):
    result = await call("get", (301, {"Location": "/moved"}, b""), (302, {"Location": f"{elsewhere.url}/x"}, b""))
    assert [seen.path for seen in site.calls] == [f"/things?api_key={QUERY_KEY}", f"/moved?api_key={QUERY_KEY}"]
    assert result.outcome == "error"
    assert f"[location: {elsewhere.url}/x]" in result.text
    assert elsewhere.calls == []


@pytest.mark.parametrize(("status", "outcome"), [(303, "ok"), (302, "unknown"), (307, "error")])
async def test_a_write_is_never_sent_again(call, site, status, outcome):
    assert (await call("post", (status, {"Location": "/things/7"}, b""))).outcome == outcome
    assert len(site.calls) == 1


async def test_a_call_that_finds_no_server_was_not_run(call, site):
    site.stop()
    assert (await call("post")).outcome == "skipped"


async def test_a_write_without_a_whole_answer_has_an_unknown_outcome(call, site):
    hangs_up = await call("post", lambda handler: None)
    breaks_off = await call("post", (201, {"Content-Length": 100}, b"half"))
    is_slow = await call("post", lambda handler: site.ended.wait(), seconds=0.5)
    assert [result.outcome for result in (hangs_up, breaks_off, is_slow)] == ["unknown"] * 3
    assert breaks_off.text.startswith("half\nThe answer broke off")
    assert len(site.calls) == 3


async def test_a_servers_failure_is_unknown_only_for_a_write(turns, call):
    failure = (504, {}, {"message": "upstream timed out"})
    read, write = await call("get", failure), await call("post", failure)
    assert (read.outcome, write.outcome) == ("error", "unknown")
    assert json.dumps(failure[2]) in write.text


async def test_a_call_can_be_cancelled(call, site):
    loop = asyncio.get_running_loop()

    def cancel(handler):
        loop.call_soon_threadsafe(task.cancel)
        site.ended.wait()

    task = asyncio.create_task(call("post", cancel))
    with pytest.raises(asyncio.CancelledError):
        await task
