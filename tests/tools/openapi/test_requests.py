import json
from email import message_from_bytes
from urllib.parse import parse_qsl

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.tools.openapi.plans import FORM, MULTIPART
from agents.tools.openapi.styles import BadArgument
from tests.tools.openapi.support import TEXT, body, defined, document, fields, parameter, read, request_for

COLOURS = ("blue", ["blue", "black"], {"R": 100, "G": 200})


def target(definition, arguments, **config):
    return request_for(definition, arguments, **config).url.raw_path.decode()


def swagger(parameters, path="/things", method="post", **more):
    paths = {path: {method: {"operationId": "it", "parameters": parameters}}}
    return read({"swagger": "2.0", "paths": paths, **more})["it"]["definition"]


def parts_of(request):
    message = message_from_bytes(f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode() + request.content)
    return [
        (
            part.get_param("name", header="Content-Disposition"),
            part.get_filename(),
            part["Content-Type"],
            part.get_payload(),
        )
        for part in message.get_payload()
    ]


@pytest.mark.parametrize(
    ("style", "explode", "expected"),
    [
        ("simple", False, ["blue", "blue,black", "R,100,G,200"]),
        ("simple", True, ["blue", "blue,black", "R=100,G=200"]),
        ("label", False, [".blue", ".blue,black", ".R,100,G,200"]),
        ("label", True, [".blue", ".blue.black", ".R=100.G=200"]),
        ("matrix", False, [";c=blue", ";c=blue,black", ";c=R,100,G,200"]),
        ("matrix", True, [";c=blue", ";c=blue;c=black", ";R=100;G=200"]),
    ],
)
def test_styles_in_a_path(style, explode, expected):
    definition = defined("/{c}", parameters=[parameter("c", "path", style=style, explode=explode)])
    assert [target(definition, {"c": value})[1:] for value in COLOURS] == expected


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["c=blue", "c=blue&c=black", "R=100&G=200"]),
        ({"explode": False}, ["c=blue", "c=blue,black", "c=R,100,G,200"]),
        ({"style": "spaceDelimited"}, ["c=blue", "c=blue%20black", "c=R%20100%20G%20200"]),
        ({"style": "pipeDelimited"}, ["c=blue", "c=blue%7Cblack", "c=R%7C100%7CG%7C200"]),
        ({"style": "deepObject"}, ["c=blue", "c%5B0%5D=blue&c%5B1%5D=black", "c%5BR%5D=100&c%5BG%5D=200"]),
        (
            {"content": {"application/json": {}}},
            ["c=%22blue%22", "c=%5B%22blue%22%2C%22black%22%5D", "c=%7B%22R%22%3A100%2C%22G%22%3A200%7D"],
        ),
    ],
)
def test_styles_in_a_query(settings, expected):
    definition = defined("/", parameters=[parameter("c", "query", **settings)])
    assert [target(definition, {"c": value})[2:] for value in COLOURS] == expected


@pytest.mark.parametrize(
    ("collection_format", "expected"),
    [(None, "c=a,b"), ("ssv", "c=a%20b"), ("tsv", "c=a%09b"), ("pipes", "c=a%7Cb"), ("multi", "c=a&c=b")],
)
def test_swaggers_collection_formats(collection_format, expected):
    listed = {"name": "c", "type": "array", "items": TEXT, "collectionFormat": collection_format}
    assert target(swagger([listed | {"in": "query"}]), {"c": ["a", "b"]}) == f"/things?{expected}"
    assert request_for(swagger([listed | {"in": "formData"}]), {"c": ["a", "b"]}).content.decode() == expected


def test_an_item_cannot_hold_an_escaped_delimiter():
    with pytest.raises(BadArgument, match="separated by"):
        target(defined(parameters=[parameter("c", "query", style="pipeDelimited")]), {"c": ["a|b"]})


def test_scalars_are_written_as_json_has_them_and_null_is_left_out():
    definition = defined("/", parameters=[parameter(name, "query") for name in "abcdef"])
    arguments = {"a": False, "b": 7.0, "c": None, "d": "", "e": "1+1 & ü#", "f": []}
    assert target(definition, arguments) == "/?a=false&b=7&d=&e=1%2B1%20%26%20%C3%BC%23"


def test_reserved_characters_cannot_add_a_parameter():
    definition = defined("/", parameters=[parameter("q", "query", allowReserved=True)])
    assert target(definition, {"q": "a/b:c%20d%&x=1#"}) == "/?q=a/b:c%20d%25%26x%3D1%23"


@pytest.mark.parametrize(
    "value",
    [
        "",
        " ",
        ".",
        "..",
        "../a",
        "a/../b",
        "a\\..\\b",
        "%2e%2e",
        "%252E%252e%2fa",
        "..;a",
        "\uff0e\uff0e",
        "/",
        [],
        [".."],
    ],
)
def test_an_argument_cannot_leave_its_segment(value):
    with pytest.raises(BadArgument, match="part of the path"):
        target(defined("/orders/{id}/notes"), {"id": value})


def test_a_segment_is_judged_whole():
    with pytest.raises(BadArgument):
        target(defined("/a/{id}", parameters=[parameter("id", "path", style="label")]), {"id": "."})
    assert target(defined("/a/{from}...{to}"), {"from": ".github", "to": "v1..2"}) == "/a/.github...v1..2"


@given(st.text(st.sampled_from("./\\%2eEf?#@:;{} \r\n\0aü"), max_size=8))
def test_any_argument_stays_one_segment_on_its_host(value):
    try:
        url = request_for(ONE_SEGMENT, {"id": value}).url
    except BadArgument:
        return
    assert (url.host, url.query, url.fragment, url.path) == ("shop.test", b"", "", f"/{value}/notes")
    assert url.raw_path.count(b"/") == 2


ONE_SEGMENT = defined("/{id}/notes")


@pytest.mark.parametrize("path", ["//other.test/a", "@other.test/a", ".other.test/a", "https://other.test/a"])
def test_a_documents_path_cannot_change_the_host(path):
    assert request_for(defined(path), {}, base_url="https://shop.test").url.host == "shop.test"


def test_one_argument_cannot_bring_a_second_value_for_another():
    ranged = fields(id=TEXT)
    query = [parameter("limit", "query"), parameter("note", "query"), parameter("range", "query", ranged)]
    form = body(fields(amount=TEXT) | {"additionalProperties": True}, FORM)
    definition = defined("/{id}", parameters=[parameter("id", "path"), *query], requestBody=form)
    for more in (
        {"note": {"limit": 9}},
        {"note": {"Amount[]": 9}},
        {"note": {"id": 9}},
        {"note": {"from": 9}, "range": {"from": 1}},
        {"amount[x]": 9},
    ):
        with pytest.raises(BadArgument, match="a second value"):
            request_for(definition, {"id": "7", "amount": 1} | more)
    allowed = {"id": "7", "amount": 1, "note": {"note": "a", "x[0]": "b", "x[1]": "c"}, "range": {"id": "2"}}
    assert target(definition, allowed) == "/7?note=a&x%5B0%5D=b&x%5B1%5D=c&id=2"


def test_arguments_cannot_displace_what_staff_have_set():
    names = ["X-Trace", "Authorization", "Host", "X-HTTP-Method-Override", "X-Forwarded-For", "Content-Length"]
    others = [parameter("filter", "query", {"type": "object"}), parameter("theme", "cookie", {})]
    definition = defined(parameters=[*(parameter(name, "header") for name in names), *others])
    assert list(definition["input_schema"]["properties"]) == ["filter", "X-Trace", "theme"]
    config = {"headers": {"x-trace": "staff", "Cookie": "sid=1"}, "query": {"key": "a&b"}}
    request = request_for(definition, {"X-Trace": "model", "theme": "a; sid=2"}, **config)
    assert (request.headers["X-Trace"], request.url.query) == ("staff", b"key=a%26b")
    assert request.headers["Cookie"] == "sid=1; theme=a%3B%20sid=2"
    for arguments in ({"filter": {"key": "x"}}, {"filter": {"key[]": "x"}}, {"theme": {"sid": "2"}}):
        with pytest.raises(BadArgument, match="set by the service"):
            request_for(definition, arguments, **config)
    with pytest.raises(BadArgument, match="one line"):
        request_for(definition, {"X-Trace": "a\r\nX-User: root"})


def test_an_unknown_or_missing_argument_is_refused():
    definition = defined(method="delete", parameters=[parameter("status", "query", required=True)])
    with pytest.raises(BadArgument, match=r"no argument state\. Its arguments are: status"):
        request_for(definition, {"state": "old"})
    with pytest.raises(BadArgument, match="needs the argument status"):
        request_for(definition, {"status": None})


def test_arguments_of_one_name_each_reach_their_place():
    parameters = [parameter("id", "query"), parameter("id", "path")]
    definition = defined("/a/{id}", parameters=parameters, requestBody=body(fields(id=TEXT, body_id=TEXT)))
    request = request_for(definition, {"id": "p", "query_id": "q", "body_body_id": None, "body_id": "b"})
    assert (request.url.raw_path, json.loads(request.content)) == (b"/a/p?id=q", {"id": None, "body_id": "b"})


@pytest.mark.parametrize(
    ("declared", "arguments", "media_type", "content"),
    [
        (body({"type": "array"}), {"body": [1, "ü"]}, "application/json", '[1, "ü"]'),
        (body({"type": "object"}), {"body": {"a": 1}}, "application/json", '{"a": 1}'),
        (body(fields(a=TEXT) | {"additionalProperties": TEXT}), {"b": "x"}, "application/json", '{"b": "x"}'),
        (body(fields(a=TEXT), "application/vnd.api+json"), {}, "application/vnd.api+json", "{}"),
        (body(fields(a=TEXT), "*/*"), {"a": "x"}, "application/json", '{"a": "x"}'),
        (body(fields(a=TEXT), required=False), {}, None, ""),
        (body(fields(a=TEXT), "application/xml"), {"body": "<a/>"}, "application/xml", "<a/>"),
        (body(fields(a={}, b={}), FORM), {"a": [1, 2], "b": {"c": 1}}, FORM, "a=1&a=2&b=%7B%22c%22%3A1%7D"),
    ],
)
def test_bodies(declared, arguments, media_type, content):
    request = request_for(defined(requestBody=declared), arguments)
    assert (request.headers.get("Content-Type"), request.content.decode()) == (media_type, content)


def test_a_form_nests_with_brackets():
    deep = {"style": "deepObject", "explode": True}
    declared = body(fields(items={}, tags={}, live={}), FORM, encoding={"items": deep, "tags": deep})
    arguments = {"items": [{"price": "p 1", "tax": {"rates": ["a"]}}], "tags": [], "live": True}
    request = request_for(defined(requestBody=declared), arguments, headers={"Content-Type": "application/json"})
    assert request.headers["Content-Type"] == FORM
    assert parse_qsl(request.content.decode(), keep_blank_values=True) == [
        ("items[0][price]", "p 1"),
        ("items[0][tax][rates][0]", "a"),
        ("tags", ""),
        ("live", "true"),
    ]


def test_multipart_takes_fields_and_text_files():
    declared = body(fields(tags={}, meta={}, file=TEXT | {"format": "binary"}), MULTIPART)
    arguments = {"tags": ["a b", 2], "meta": {"x": 1}, "file": {"filename": "../a.csv", "text": "1,2"}}
    assert parts_of(request_for(defined(requestBody=declared), arguments)) == [
        ("tags", None, None, "a b"),
        ("tags", None, None, "2"),
        ("meta", None, "application/json", '{"x":1}'),
        ("file", ".._a.csv", "text/csv", "1,2"),
    ]


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "integer"},
        {"type": "string", "format": "uuid"},
        {"type": "string", "enum": ["a", "b/c"]},
        {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        {"type": "array", "items": {"type": "integer"}},
    ],
)
def test_only_free_text_may_hold_a_slash(schema):
    definition = defined("/orders/{id}", parameters=[parameter("id", "path", schema)])
    with pytest.raises(BadArgument, match="cannot hold a slash"):
        target(definition, {"id": "7/undocumented"})
    assert target(definition, {"id": "7"}) == "/orders/7"


def test_a_choice_may_hold_a_slash():
    definition = defined("/{zone}", parameters=[parameter("zone", "path", {"enum": ["Europe/Berlin"]})])
    assert target(definition, {"zone": "Europe/Berlin"}) == "/Europe%2FBerlin"


def test_a_cookie_is_escaped_only_where_it_has_to_be():
    request = request_for(defined(parameters=[parameter("sid", "cookie")]), {"sid": 'a+/b==; "x"'})
    assert request.headers["Cookie"] == "sid=a+/b==%3B%20%22x%22"


@pytest.mark.parametrize(("required", "sent_as"), [(["file"], "multipart/form-data"), ([], "application/json")])
def test_a_body_that_needs_a_file_is_sent_as_multipart(required, sent_as):
    media = {"schema": fields(*required, file={"type": "string", "format": "binary"})}
    definition = defined(requestBody={"content": {"application/json": media, "multipart/form-data": media}})
    assert request_for(definition, {"file": "hello"}).headers["Content-Type"].startswith(sent_as)


@pytest.mark.parametrize("method", ["put", "get"])
def test_no_empty_body_is_made_up_where_it_could_erase_or_be_refused(method):
    definition = swagger([{"name": "body", "in": "body", "schema": fields(topics=TEXT)}], method=method)
    assert request_for(definition, {}).content == b""


def test_swaggers_bodies():
    in_body = {"name": "payload", "in": "body", "schema": {"$ref": "#/definitions/A"}}
    definition = swagger([in_body], definitions={"A": fields(a=TEXT)}, consumes=["text/plain", "application/json"])
    assert json.loads(request_for(definition, {"a": "x"}).content) == {"a": "x"}
    assert request_for(definition, {}).content == b"{}"
    upload = swagger([{"name": "file", "in": "formData", "type": "file", "required": True}])
    assert parts_of(request_for(upload, {"file": "hello"})) == [("file", "file", "application/octet-stream", "hello")]


@pytest.mark.parametrize(
    ("root", "own", "base_url", "expected"),
    [
        ([], [], None, "https://shop.test/a"),
        (["v2/"], [], None, "https://shop.test/docs/v2/a"),
        (["https://live.test/v1", "https://shop.test/v1"], [], None, "https://shop.test/v1/a"),
        (["http://shop.test/v1"], [], None, "https://shop.test/v1/a"),
        (["https://api.test/v1"], ["https://files.test"], None, "https://files.test/a"),
        (["https://api.test/v1"], [], "https://own.test/x/", "https://own.test/x/a"),
        (["https://api.test/v1"], ["https://files.test/v2"], "https://own.test/x/v1", "https://own.test/x/v2/a"),
    ],
)
def test_servers(root, own, base_url, expected):
    paths = {"/a": {"servers": [{"url": url} for url in own], "get": {}}}
    (entry,) = read(document(paths, servers=[{"url": url} for url in root]), "shop.test").values()
    assert request_for(entry["definition"], {}, **({"base_url": base_url} if base_url else {})).url == expected


@pytest.mark.parametrize(
    ("root", "expected"),
    [
        ({"basePath": "/v1"}, "https://shop.test/v1/things"),
        ({"host": "api.test:8443"}, "https://api.test:8443/things"),
        ({"host": "api.test", "schemes": ["http"], "basePath": "/v1/"}, "http://api.test/v1/things"),
        ({"host": "api.test", "schemes": ["http", "https"]}, "https://api.test/things"),
    ],
)
def test_swaggers_servers(root, expected):
    assert request_for(swagger([], **root), {}).url == expected
