"""Results of scripted chats, for people and for CI."""

from xml.etree import ElementTree

from conversations.scripts.running import ScriptResult
from conversations.terminal.output import printable


def as_text(result: ScriptResult) -> str:
    lines = [f"{'PASS' if result.passed else 'FAIL'} {result.name}"]
    for number, turn in enumerate(result.turns, 1):
        if turn.failures:
            lines += [f"  turn {number}: {turn.say}", *(f"    {each}" for each in turn.failures)]
            lines.append(f"    the reply: {turn.text!r}")
    return printable("\n".join(lines))


def as_junit(results: list[ScriptResult]) -> bytes:
    root = ElementTree.Element("testsuites")
    for result in results:
        name, failed = printable(result.name), sum(bool(turn.failures) for turn in result.turns)
        suite = ElementTree.SubElement(root, "testsuite", name=name, tests=str(len(result.turns)), failures=str(failed))
        for number, turn in enumerate(result.turns, 1):
            title = printable(f"{number}: {turn.say[:80]}")
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=title, time=f"{turn.seconds:.3f}")
            if turn.failures:
                failure = ElementTree.SubElement(case, "failure", message=printable("; ".join(turn.failures)))
                failure.text = printable(turn.text)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
