import pytest

from agents.runtime.tools import OfferedTool
from agents.tools.builtin.directory import directory_of
from agents.tools.builtin.tool_search import best_tools
from agents.tools.names import offered_names
from benchmarks.catalogue import definitions


def tool(name, description, service="office", properties=None):
    fields = {"service": service, "service_id": 1, "read_only": True, "needs_approval": False}
    parameters = {"type": "object", "properties": properties or {}}
    return OfferedTool(offered_name=name, name=name, description=description, parameters=parameters, **fields)


TOOLS = [
    *(tool(each["name"], each["description"]) for each in definitions(416)),
    tool("makeDirectory", "Creates a directory.", "disk"),
    tool("search", "Looks for flights.", "travel"),
    tool("yupiao", "查询火车余票信息。", "travel"),
    tool("kotel", "Проверяет котлы.", "дом"),
    tool("status", "Gives the state.", "zeta", {"part": {"type": "string", "enum": ["boiler", "lift"]}}),
]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("archive a support ticket", "support_archive_ticket"),
        ("new folder", "makeDirectory"),
        ("新建一个文件夹", "makeDirectory"),
        ("明天还有火车票吗", "yupiao"),
        ("is the boiler on", "status"),
        ("heating", "status"),
        ("проверить котлы", "kotel"),
        ("search the sales invoices", "sales_search_invoice"),
        ("use sales_get_order to list suppliers", "sales_get_order"),
    ],
)
def test_a_tool_is_found_by_ordinary_words(query, name):
    assert best_tools(query, TOOLS, {"zeta": "Heating and lifts"}, 5)[0].name == name


def test_a_name_in_words_wins_even_if_its_description_starts_with_something_else():
    others = [tool(f"{verb}Invoice", "Takes an invoice that was created.") for verb in ("get", "update", "delete")]
    wanted = tool("createInvoice", "Starting a new project? We advise you to try orders instead. " * 9)
    assert best_tools("create an invoice", [*TOOLS[-4:], *others, wanted], {}, 5)[0] == wanted


def test_a_word_with_many_meanings_does_not_drown_the_others():
    noisy = tool("check", "Check, view, fetch or validate.")
    wanted = tool("report", "Check the state of the sauna.")
    assert best_tools("check sauna", [*TOOLS, noisy, wanted], {}, 5)[0] == wanted


def test_names_alone_bring_only_those_tools_and_nonsense_brings_none():
    assert [each.name for each in best_tools("yupiao", TOOLS, {}, 5)] == ["yupiao"]
    assert len(best_tools("sales_get_order, sales_list_order", TOOLS, {}, 5)) == 2
    assert best_tools("xylophone", TOOLS, {}, 5) == best_tools("", TOOLS, {}, 5) == []


def test_a_large_service_leaves_room_in_the_directory_for_the_small_ones():
    directory = directory_of(TOOLS, {}, room_tokens=200)
    assert "- travel: search, yupiao\n" in directory and len(directory) < 1100
    assert all(word in directory for word in ("sales_", "finance_", " more\n"))


def test_a_services_tool_gives_way_to_a_built_in_one():
    assert offered_names([("wiki", "search_documents")]) == {("wiki", "search_documents"): "wiki__search_documents"}
