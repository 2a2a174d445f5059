import json

import pytest

from agents.tools.openapi.catalogue import read_catalogue
from agents.tools.openapi.causes import DocumentError
from agents.tools.openapi.reading.schemas import MAX_CHOICES
from agents.tools.redaction import Redactor
from conversations.api.root import api
from tests.tools.openapi.support import TEXT, body, defined, document, fields, parameter, read, request_for

YAML = """
openapi: 3.1.0
x-shared: &paging
  in: query
  schema: {type: integer, default: 20}
servers:
  - url: https://{region}.shop.test/v{version}
    variables: {region: {default: no}, version: {default: 2.10}}
paths:
  /lights:
    get:
      operationId: 404
      parameters:
        - {<<: *paging, name: on}
        - {name: at, in: query, schema: {type: string, enum: [no, 2024-01-31, 12:30, 007, 1.10, true], default: off}}
      responses:
        200: {content: {text/csv: {}}}
"""


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def arguments_of(schema, **schemas):
    return defined(requestBody=body(schema), schemas=schemas)["input_schema"]


def test_yaml_is_read_with_jsons_types():
    definition = read(YAML)["404"]["definition"]
    assert definition["input_schema"]["properties"] == {
        "on": {"type": "integer", "default": 20},
        "at": {"type": "string", "enum": ["no", "2024-01-31", "12:30", "007", "1.10", "true"], "default": "off"},
    }
    request = request_for(definition, {"on": 1})
    assert (request.url, request.headers["Accept"]) == ("https://no.shop.test/v2.10/lights?on=1", "text/csv")


def test_our_own_document_is_read_in_a_process_of_its_own():
    data = json.dumps(api.get_openapi_schema()).encode()
    catalogue = read_catalogue(data, {"url": "https://chat.test/api/openapi.json"}, Redactor())
    assert {(entry.problem, entry.origin) for entry in catalogue} == {("", "https://chat.test")}
    (rename,) = (entry for entry in catalogue if entry.method == "PATCH" and "sessions" in entry.path)
    request = request_for(rename.definition, {"session_id": 7, "title": "Plans"})
    assert (request.url.path, json.loads(request.content)) == ("/api/agent-chat-sessions/7", {"title": "Plans"})


def test_a_document_that_ends_its_reader_is_refused():
    with pytest.raises(DocumentError, match="too large or complex"):
        read_catalogue(b"[" * 100_000, {}, Redactor())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<!doctype html><title>Swagger UI</title>", "This is a web page"),
        ('{"openapi": "3.0.0",\n "paths": {', "neither JSON nor YAML .line 3"),
        ("openapi: 3.0.0\npaths: !!python/object:os.system x", "neither JSON nor YAML .line 2"),
        ("openapi: 3.0.0\ninfo: !!int seven", "neither JSON nor YAML"),
        ("openapi: 3.0.0\n\x00", "neither JSON nor YAML .line 2"),
        ("", "not an OpenAPI document"),
        ("[1]", "not an OpenAPI document"),
        ("swagger: '1.2'", "has version 1.2"),
        ("openapi: 3.1.0\nwebhooks: {}", "no operations"),
        ("openapi: 3.1.0\npaths: {/a: {$ref: paths/a.yaml}}", "“paths/a.yaml” is not in the document"),
    ],
)
def test_what_is_no_usable_document_is_refused_with_its_cause(quick_reader, text, cause):
    with pytest.raises(DocumentError, match=cause):
        read_catalogue(text.encode(), {}, Redactor())


def test_names_do_not_depend_on_the_order_of_operations():
    paths = {
        "/orders/{id}": {"get": {}, "delete": {"operationId": "remove"}},
        "/items/{id}": {"delete": {"operationId": "remove"}},
        "/a-b": {"get": {}},
        "/a/b": {"get": {}},
        "/users": {"get": {}, "post": {"operationId": "get_users"}, "trace": {}},
        "/": {"get": {"operationId": "(instructions)"}},
    }
    forwards, backwards = (
        {(entry["method"], entry["path"]): name for name, entry in read(document(each)).items()}
        for each in (paths, dict(reversed(paths.items())))
    )
    assert forwards == backwards
    assert len(forwards) == 8
    assert forwards["GET", "/orders/{id}"] == "get_orders_by_id"
    assert forwards["DELETE", "/items/{id}"] == "remove_delete_items_by_id"
    assert forwards["POST", "/users"] == "get_users"
    assert forwards["GET", "/"] == "instructions)"


def test_only_get_and_head_are_read_only():
    entries = read(document({"/a": {method: {} for method in ("get", "head", "post", "put", "delete", "options")}}))
    assert [name for name, entry in entries.items() if entry["definition"]["read_only"]] == ["get_a", "head_a"]


def test_an_operation_replaces_a_parameter_of_its_path():
    shared = [parameter("limit", "query"), {"$ref": "#/components/parameters/a~1b"}, parameter("stray", "path")]
    own = [parameter("limit", "query", {"type": "integer"}, required=True, description="How many")]
    paths = {"/a/{id}": {"parameters": shared, "get": {"parameters": own}}}
    (entry,) = read(document(paths, components={"parameters": {"a/b": parameter("q", "query")}})).values()
    assert entry["definition"]["input_schema"] == {
        "type": "object",
        "properties": {"id": TEXT, "limit": {"type": "integer", "description": "How many"}, "q": TEXT},
        "required": ["id", "limit"],
    }


def test_all_of_is_merged_and_what_is_read_only_left_out():
    base = fields("id", "name", id=TEXT, name=TEXT, owner=fields("at", at=TEXT | {"readOnly": True}))
    extra = {"properties": {"id": {"readOnly": True}, "note": TEXT | {"nullable": True}}}
    schema = arguments_of({"allOf": [ref("Base"), extra, {"required": ["note"]}]}, Base=base)
    assert schema["properties"] == {"name": TEXT, "owner": fields(), "note": {"type": ["string", "null"]}}
    assert schema["required"] == ["name", "note"]


def test_alternative_bodies_share_their_arguments():
    either = {"oneOf": [ref("Cat"), ref("Dog")], "discriminator": {"propertyName": "kind", "mapping": {"cat": "Cat"}}}
    schemas = {"Cat": fields("lives", kind=TEXT, lives=TEXT), "Dog": fields("breed", kind=TEXT, breed=TEXT)}
    definition = defined(requestBody=body(either), schemas=schemas)
    kinds = {"anyOf": [TEXT | {"enum": ["cat"]}, TEXT | {"enum": ["Dog"]}]}
    assert definition["input_schema"] == fields("kind", kind=kinds, lives=TEXT, breed=TEXT)
    assert "lives, kind | breed, kind" in definition["description"]


def test_a_recursive_schema_is_written_out_once():
    schema = arguments_of(ref("Node"), Node=fields(name=TEXT, children={"type": "array", "items": ref("Node")}))
    assert schema["properties"]["children"]["items"]["type"] == "object"
    assert "properties" not in schema["properties"]["children"]["items"]


def test_references_that_explode_lose_their_deepest_levels():
    schemas = {f"L{level}": fields(**dict.fromkeys("abcdefgh", ref(f"L{level + 1}"))) for level in range(30)}
    schema = arguments_of(ref("L0"), **schemas)
    assert len(json.dumps(schema)) < 100_000
    assert list(schema["properties"]["a"]["properties"]) == list("abcdefgh")


def test_aliases_that_explode_spoil_only_their_operation():
    levels = "".join(f"  l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]\n" for n in range(20))
    laughs = "{get: {parameters: [{name: q, in: query, schema: {default: *l20}}]}}"
    entries = read(f"openapi: 3.0.0\nx-all:\n  l0: &l0 ha\n{levels}paths:\n  /a: {laughs}\n  /b: {{get: {{}}}}")
    assert entries["get_a"]["problem"][0] == "too_large"
    assert entries["get_b"]["definition"]


def test_an_endless_enum_is_left_to_the_api():
    many = TEXT | {"enum": [str(number) for number in range(MAX_CHOICES + 1)]}
    assert arguments_of(fields(code=many))["properties"] == {"code": TEXT}


def test_no_reference_is_fetched(site):
    outside = {"$ref": f"{site.url}/openapi.json#/paths"}
    paths = {
        "/a": {"get": {"parameters": [outside]}, "post": {"requestBody": body(fields(part=outside))}},
        "/b": {"get": {"parameters": [{"$ref": "#/paths/~1b/get/parameters/0"}]}},
    }
    entries = read(document(paths))
    assert entries["get_a"]["problem"] == ["reference", outside["$ref"]]
    assert entries["get_b"]["problem"][0] == "reference"
    assert entries["post_a"]["definition"]["input_schema"]["properties"] == {"part": {}}
    assert site.fetches == []


def test_a_parameter_without_a_place_is_not_dropped_in_silence():
    entries = read(document({"/a": {"delete": {"parameters": [parameter("filter", "body")]}}}))
    assert entries["delete_a"]["problem"] == ["parameter", "name: filter, in: body"]


def test_a_body_that_no_model_can_write_is_named():
    entries = read(document({"/a": {"put": {"requestBody": body({}, "image/png")}}}))
    assert entries["put_a"]["problem"] == ["binary_body", "image/png"]
