from django.db import connection
from django.test.utils import CaptureQueriesContext

from chatproject.core.actors import acting
from tests.audit.support import recording


def service(name, count, **more):
    tools = {f"tool{number}": "allow" for number in range(count)}
    return {"mcp_services": [{"name": name, "config": {"url": f"http://127.0.0.1:9/{name}"}, "tools": tools} | more]}


def test_more_new_tools_take_no_more_queries(load):
    counts = []
    for name, count in [("first", 1), ("few", 2), ("many", 20)]:
        with CaptureQueriesContext(connection) as queries:
            load(service(name, count))
        counts.append(len(queries))
    assert counts[1] == counts[2]


def test_each_new_tool_has_one_audit_record_with_all_that_the_file_set(load):
    with recording() as records, acting(None, "load_config"):
        load(service("shop", 2, in_view=["tool1", "other"]))
    tools = [each for each in records if each.tool]
    assert [(each.action, each.service, each.subject) for each in tools] == [
        ("added", "shop", "shop: tool0"),
        ("added", "shop", "shop: tool1"),
        ("changed", "shop", "shop: other"),
    ]
    assert (tools[1].changes["policy"]["to"], tools[1].changes["in_view"]["to"]) == ("allow", True)
