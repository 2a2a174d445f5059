"""What a web page's own styles do to the meaning of its text."""

import re
from collections.abc import Iterator
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

_INVISIBLE = re.compile(r"(?<![\w-])visibility\s*:\s*hidden", re.I)
_HIDING = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_SHOWING = re.compile(r"(?<![\w-])(?:display\s*:\s*(?!none)\w|visibility\s*:\s*visible)", re.I)
_STRIKING = re.compile(r"text-decoration[\w-]*\s*:[^;]*line-through", re.I)
_RAISING = re.compile(r"vertical-align\s*:\s*super", re.I)
_LOWERING = re.compile(r"vertical-align\s*:\s*sub", re.I)
_SPACING = re.compile(r"(?:margin|padding)[\w-]*\s*:[^;-]*[1-9]|vertical-align\s*:\s*(?:text-)?top", re.I)
_SIGN = re.compile(r"""(?<![\w-])content\s*:\s*["']( ?[-−+$€£¥%] ?)["']""")
_MARKER = re.compile(r"::?(before|after|marker)\b")
_FONTS = {font: re.compile(rf"font-family\s*:\W*{font}['\"]?\s*(?:[;,]|$)", re.I) for font in ("symbol", "wingdings")}
_STACKING = re.compile(r"(?<![\w-])display\s*:\s*(?:block|list-item|table-row)\b", re.I)
_BOXING = re.compile(r"display\s*:\s*(?:inline-block|table-cell)|float\s*:\s*[lr]|position\s*:\s*absolute", re.I)
_SPREADING = re.compile(r"(?<![\w-])display\s*:\s*(?:inline-)?(?:flex|grid)", re.I)
_NUMERALS = {
    style: re.compile(rf"list-style[\w-]*\s*:[^;]*(?:{names})", re.I)
    for style, names in (
        ("a", "lower-alpha|lower-latin"),
        ("A", "upper-alpha|upper-latin"),
        ("i", "lower-roman"),
        ("I", "upper-roman"),
        ("一", "cjk-ideographic|chinese-informal"),
    )
}
_UNNUMBERING = re.compile(r"list-style(?:-type)?\s*:\s*none\s*(?:;|$)", re.I)
_CLASS = re.compile(r"\.(?:[\w-]|\\.)+")
_CSS_COMMENT = re.compile(r"/\*.*?(?:\*/|$)|<!--|-->", re.S)


def attribute(node: LexborNode, name: str) -> str:
    return node.attrs.get(name) or ""


class Looks:
    """The elements that are hidden, struck out, raised, lettered or set apart, each by its `mem_id`."""

    def __init__(self, page: LexborHTMLParser) -> None:
        self._page = page
        sheets = [sheet for sheet in page.css("style") if sheet.attributes.get("media") in {None, "", "all", "screen"}]
        names = {f".{name}" for each in page.css("[class]") for name in attribute(each, "class").split()}
        self._rules = [rule for sheet in sheets for rule in _rules(sheet.text()) if _may_apply(rule[0], names)]
        self._inline_styles = [(each.mem_id, attribute(each, "style")) for each in page.css("[style]")]
        self.stacked = self._styled(_STACKING)
        self.boxed = self._styled(_BOXING) | self._selected("button, label, textarea")
        self.spaced = self._styled(_SPACING) | self._selected("[role=cell], [role=gridcell]")
        if page.css_first("link[rel~=stylesheet]"):  # it is not fetched, and could do that to any class
            self.spaced |= self._selected("[class]")
        self.spread = self._styled(_SPREADING)  # their children stand apart
        self.numerals = {element: style for style, names in _NUMERALS.items() for element in self._styled(names)}
        # Such a list has its numbers in its text, unless the styles count for it.
        has_counters = any("counter" in sheet.text() for sheet in sheets)
        self.unnumbered = set() if has_counters else self._styled(_UNNUMBERING)
        self.outlined: set[int] = set()  # items that are numbered as 2.1
        self.signs: dict[tuple[int, str], str] = {}  # such as a minus, by element and "before" or "after"
        for selector, declarations, has_condition in self._rules:
            if has_condition or not (side := _MARKER.search(selector)):
                continue
            if "counters(" in declarations:
                self.outlined |= self._selected(_MARKER.sub("", selector))
            elif sign := _SIGN.search(declarations):
                self.signs |= {(element, side[1]): sign[1] for element in self._selected(_MARKER.sub("", selector))}
        self.fonts = {
            element: font
            for font, family in _FONTS.items()
            for element in self._styled(family) | self._selected(f"font[face={font} i]")
        }
        self.struck = self._styled(_STRIKING) | self._selected("s, strike, del")
        self.raised = self._styled(_RAISING) | self._selected("sup")
        self.lowered = self._styled(_LOWERING) | self._selected("sub")
        self.invisible = self._styled(_INVISIBLE)  # hidden, but they keep their place
        self.hidden = self._styled(_HIDING) | self._selected("[hidden]:not([hidden=until-found]), dialog:not([open])")
        if self.hidden:
            # Tabs and folded answers are a click away, and some pages hide their whole body until it is loaded.
            opened = {name for each in page.css("[aria-controls]") for name in attribute(each, "aria-controls").split()}
            self.hidden -= {each.mem_id for each in page.css("[id]") if each.id in opened}
            self.hidden -= self._selected("html, body, [role=tabpanel], .tab-pane, .collapse")
            self.hidden -= self._styled(_SHOWING, conditional=True) - self._inline(_HIDING) - self._selected("[hidden]")

    def is_boxed(self, node: LexborNode) -> bool:
        return node.mem_id in self.boxed or (node.parent is not None and node.parent.mem_id in self.spread)

    def _styled(self, declaration: re.Pattern[str], conditional: bool = False) -> set[int]:
        found = self._inline(declaration)
        for selector, declarations, has_condition in self._rules:
            if (conditional or not has_condition) and declaration.search(declarations):
                found |= self._selected(selector)
        return found

    def _inline(self, declaration: re.Pattern[str]) -> set[int]:
        return {element for element, style in self._inline_styles if declaration.search(style)}

    def _selected(self, selector: str) -> set[int]:
        with suppress(SelectolaxError):  # a browser too skips a rule that it does not understand
            return {each.mem_id for each in self._page.css(selector)}
        return set()


def _rules(sheet: str) -> Iterator[tuple[str, str, bool]]:
    """Each rule's selector and declarations, and whether it is inside another, such as `@media print`."""
    selectors: list[str] = []
    pieces = re.split("([{}])", _CSS_COMMENT.sub("", sheet))
    for text, brace in zip(pieces[::2], pieces[1::2], strict=False):
        if brace == "{":
            selectors.append(text.rpartition(";")[2].strip())
        elif selectors and (selector := selectors.pop()):
            yield selector, text, bool(selectors)


def _may_apply(selector: str, classes: set[str]) -> bool:
    """Trying a rule takes a pass over the page, and a saved page has thousands for classes that it does not use."""
    choices = [each.partition("[")[0].partition("(")[0] for each in selector.split(",")]
    return any(classes.issuperset(name.replace("\\", "") for name in _CLASS.findall(each)) for each in choices)
