"""Results of scripted chats, for people and for CI."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from xml.etree import ElementTree

from django.utils.text import Truncator

from conversations.evals.scripts.figures import Figures, Spent
from conversations.evals.scripts.results import Failure, Grade, ScriptResult, TurnResult
from conversations.terminal.output import printable

MAX_WAYS_SHOWN = 3  # of the different ways in which the attempts of one script failed


def as_text(result: ScriptResult) -> str:
    total = len(result.attempts)
    rate = f" ({result.passes} of {total} passed, {100 * result.passes // total}%)" if total > 1 else ""
    lines = [f"PASS {result.title}{rate}" if result.passed else f"FAIL {result.title}{rate} [{result.source}]"]
    ways = Counter("\n".join(_failed_turns(attempt.turns)) for attempt in result.attempts if not attempt.passed)
    for way, count in ways.most_common(MAX_WAYS_SHOWN):
        lines += [f"  in {count} of {total}:", way] if total > 1 else [way]
    if len(ways) > MAX_WAYS_SHOWN:
        lines.append(f"  and in {len(ways) - MAX_WAYS_SHOWN} more ways, which --json lists")
    lines += _reasons_for_passes(result)
    if judged := Figures.of(result.attempts).judge:
        lines.append(f"  The judge cost {judged}{' a run' if total > 1 else ''}.")
    return printable("\n".join(lines))


def _reasons_for_passes(result: ScriptResult) -> list[str]:
    """One for each rubric, however often it was met."""
    first: dict[tuple[int, str], Grade] = {}
    for attempt in result.attempts:
        for number, turn in enumerate(attempt.turns, 1):
            for grade in turn.passed_grades:
                first.setdefault((number, grade.rubric), grade)
    return [f"  turn {number} passed a rubric:\n{_graded(grade)}" for (number, _rubric), grade in first.items()]


def as_comparison(results: list[ScriptResult]) -> str:
    """A table with a line for each LLM config."""
    by_llm = defaultdict(list)
    for result in results:
        by_llm[result.other_llm or "(the agent's own)"].append(Figures.of(result.attempts))
    rows = [("LLM config", "Passed", "Time", "Cost", "Judge")]
    for llm, scripts in by_llm.items():
        total = Figures.together(scripts)
        rows.append((llm, total.pass_rate, total.time, str(total.agent), str(total.judge or "-")))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return printable("\n".join([*lines, "Time and cost are for one run of every script."]))


def _failed_turns(turns: list[TurnResult]) -> Iterator[str]:
    for number, turn in enumerate(turns, 1):
        if turn.failures:
            yield f"  turn {number}: {_title(turn)}"
            yield from map(_side_by_side, turn.failures)


def _side_by_side(failure: Failure) -> str:
    return _labelled(expected=failure.expected, actual=failure.actual)


def _graded(grade: Grade) -> str:
    return _labelled(rubric=grade.rubric, reason=grade.reason)


def _labelled(**texts: str) -> str:
    """Every line is indented, so that none of a model's can pass for one of the report's."""
    lines = (f"    {label + ':':10}{text}" for label, text in texts.items())
    return "\n".join(line.replace("\n", "\n" + " " * 14) for line in lines)


def _title(turn: TurnResult) -> str:
    return Truncator(" ".join(turn.say[:200].split())).chars(80)


def as_json(results: list[ScriptResult]) -> bytes:
    scripts = [result.model_dump(mode="json") for result in results]
    report = {"passed": all(result.passed for result in results), "scripts": scripts}
    return json.dumps(report, ensure_ascii=False, indent=2).encode()


def as_junit(results: list[ScriptResult]) -> bytes:
    """A suite for each script, with a case for each turn of each attempt."""
    root = ElementTree.Element("testsuites")
    for result in results:
        name = _for_xml(result.title)
        suite = ElementTree.SubElement(root, "testsuite", name=name, file=_for_xml(result.source))
        for run, attempt in enumerate(result.attempts, 1):
            suffix = f" (run {run})" if len(result.attempts) > 1 else ""
            for number, turn in enumerate(attempt.turns, 1):
                suite.append(_case(name, f"{number}: {_title(turn)}{suffix}", turn))
        suite.attrib |= {"tests": str(len(suite)), "failures": str(len(suite.findall("*/failure")))}
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)


def _case(suite: str, title: str, turn: TurnResult) -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname=suite, name=_for_xml(title), time=f"{turn.seconds:.3f}")
    if turn.failures:
        message = "; ".join(f"expected {each.expected}, got: {each.actual}" for each in turn.failures)
        failure = ElementTree.SubElement(case, "failure", message=_for_xml(message))
        failure.text = _for_xml("\n".join(map(_side_by_side, turn.failures)))
    if turn.grades:
        lines = [f"{each.judge}: {each.verdict}, for {Spent.by([each])}\n{_graded(each)}" for each in turn.grades]
        ElementTree.SubElement(case, "system-out").text = _for_xml("\n".join(lines))
    return case


def _for_xml(text: str) -> str:
    return re.sub("[\ud800-\udfff\ufffe\uffff]", "\ufffd", printable(text))  # XML has no way to write these
