import re

from tests.support.provider import calls, tool_results


def searches(*queries, after=()):
    return calls(*(("search_documents", {"query": query}) for query in queries), after=after)


def reads(**arguments):
    return calls(("read_document", arguments))


def last_result(provider):
    return tool_results(provider.requests[-1])[-1]


def listed(chat):
    return [(each["number"], each["title"], each["cited"]) for each in chat.reply()["meta"].get("sources", [])]


def linked(html):
    """The names of the links among a reply's words."""
    return re.findall(r'aria-label="(Source \d+: [^"]*)"', html)
