"""The difference between two renderings, as edits to the end of a DOM tree. static/js/markdown.js applies them."""

import re
from dataclasses import dataclass, field
from html import unescape
from typing import TypedDict


class Patch(TypedDict, total=False):
    """One edit, to the element reached from the container by `depth` steps to a last child."""

    depth: int
    remove: int  # this many children from its end
    cut: int  # this many UTF-16 units from the text at its end
    text: str  # to append
    html: str  # to append
    replace: int  # in place of `depth`: `html` replaces the container's child at this index


# Sanitised HTML has `<` and `>` only around tags. A formula counts as one node.
NODE = re.compile(r"<math.*?</math>|<[^>]*>|[^<]+", re.DOTALL)
CHILDLESS = ("<br", "<hr", "<input", "<math")


@dataclass
class Level:
    """What follows a point in the HTML, inside one of the elements that are open there."""

    text: str = ""  # directly after the point
    nodes: int = 0
    html: list[str] = field(default_factory=list)


def diff(old: str, new: str) -> list[Patch]:
    """Only what follows the shared start is read, so that start may be abridged."""
    point = divergence(old, new)
    gone, come = levels(old[point:]), levels(new[point:])
    innermost = len(gone) - 1
    patches = [Patch(depth=depth, remove=level.nodes) for depth, level in enumerate(gone) if level.nodes]
    if gone[-1].text:
        patches.append(Patch(depth=innermost, cut=len(gone[-1].text.encode("utf-16-le")) // 2))
    if come[-1].text:
        patches.append(Patch(depth=innermost, text=come[-1].text))
    appended = [Patch(depth=depth, html="".join(level.html)) for depth, level in enumerate(come) if level.html]
    return patches + appended[::-1]


def divergence(old: str, new: str) -> int:
    """Where two renderings part, moved back out of any formula, tag or character reference."""
    point = shared_length(old, new)
    for opener, closer in (("<", ">"), ("&", ";"), ("<math", "</math>")):
        start = old.rfind(opener, 0, point)
        if start > old.rfind(closer, 0, point):
            point = start
    return point


def shared_length(first: str, second: str) -> int:
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        if first[low:middle] == second[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def levels(ending: str) -> list[Level]:
    """Split the end of some HTML by the open element that each part belongs to, outermost first."""
    found = [Level()]
    depth = 0
    for index, node in enumerate(NODE.findall(ending)):
        closes = node.startswith("</")
        if index == 0 and node[0] != "<":
            found[0].text = unescape(node)
        elif closes and depth == 0:
            found.append(Level())
        else:
            found[-1].html.append(node)
            found[-1].nodes += depth == 0
            if node[0] == "<" and not node.startswith(CHILDLESS):
                depth += -1 if closes else 1
    return found[::-1]
