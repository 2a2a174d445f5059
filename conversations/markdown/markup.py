"""Parsed tokens as sanitised HTML.

There is no white space between tags, and each top-level block is one element: patches count nodes.
"""

import re
from html import escape

import nh3
from django.utils.translation import gettext as _
from markdown_it.token import Token

from conversations.markdown import maths
from conversations.markdown.budget import Budget
from conversations.markdown.formulas import Formula
from conversations.markdown.highlighting import COLOURS, highlight

LINK_SCHEMES = {"http", "https", "mailto"}
MAX_EMPHASIS_DEPTH = 10
WIDE_FORMULA_ELEMENTS = 25  # about the width of a phone; a formula cannot wrap
BREAK_AFTER_DISPLAY = re.compile(r'(<span class="maths-block"(?:(?!</math>).)*+</math></span>)<br>', re.DOTALL)

sanitise = nh3.Cleaner(
    tags={
        *("p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "ul", "ol", "li", "hr", "div", "pre"),
        *("table", "thead", "tbody", "tr", "th", "td"),
        *("a", "br", "code", "em", "strong", "s", "span", "sup", "button", "input"),
        *maths.TAGS,
    },
    attributes={"*": set(), "a": {"href", "title"}, "ol": {"start"}, "input": {"checked", "aria-label"}}
    | dict.fromkeys(("div", "pre", "span"), {"tabindex"})  # noqa: RUF024
    | dict.fromkeys(maths.TAGS, maths.ATTRIBUTES),
    allowed_classes={
        "a": {"image-link"},
        "button": {"code-copy"},
        "code": {"maths-source"},
        "div": {"code-block", "code-header", "table-scroll", "footnote"},
        "mo": {"vector"},
        "mrow": set(maths.LINE_CLASSES.values()),
        "mtd": set(maths.CELL_CLASSES.values()),
        "li": {"task"},
        "p": {"plain"},
        "span": {"maths-block", "maths-wide", "citation", "source", *(f"hl-{colour}" for colour in COLOURS.values())},
        "sup": {"footnote-reference", "footnote-label"},
        "td": {"align-left", "align-center", "align-right"},
        "th": {"align-left", "align-center", "align-right"},
    },
    # One forced attribute per tag: nh3 adds several in no fixed order, and patches compare HTML as text.
    set_tag_attribute_values={"a": {"target": "_blank"}, "button": {"type": "button"}, "input": {"disabled": ""}},
    tag_attribute_values={"input": {"type": {"checkbox"}}},
    link_rel="noopener noreferrer nofollow",
    url_schemes=LINK_SCHEMES,
    url_relative="deny",
).clean


def plain_html(text: str) -> str:
    return f'<p class="plain">{escape(text)}</p>'


def block_html(tokens: list[Token], budget: Budget, uncoloured: list[Token]) -> str:
    """An item's first paragraph is always bare, so a blank line late in a list changes no earlier item."""
    parts = []
    bare = False
    for index, token in enumerate(tokens):
        if token.type == "paragraph_open":
            bare = index > 0 and tokens[index - 1].type == "list_item_open"
        if token.type == "inline":
            parts.append(inline_html(token.children or [], budget))
        elif token.type in ("fence", "code_block"):
            parts.append(code_html(token, budget, coloured=not any(token is each for each in uncoloured)))
        elif not (bare and token.tag == "p"):
            parts.append(structure_html(token, budget))
    return "".join(parts)


def structure_html(token: Token, budget: Budget) -> str:
    match token.type:
        case "footnote_open":
            return f'<div class="footnote"><sup class="footnote-label">{escape(token.info)}</sup><div>'
        case "footnote_close":
            return "</div></div>"
        case "maths":
            return f"<p>{maths_html(token.meta['formula'], budget)}</p>"
        case "table_open":
            return '<div class="table-scroll" tabindex="0"><table>'
        case "table_close":
            return "</table></div>"
        case "th_open" | "td_open" if token.attrs:
            return f'<{token.tag} class="align-{str(token.attrs["style"]).removeprefix("text-align:")}">'
        case "ordered_list_open" if "start" in token.attrs:
            return f'<ol start="{token.attrs["start"]}">'
        case "list_item_open" if "checked" in token.meta:
            state, label = (" checked", _("Done")) if token.meta["checked"] else ("", _("Not done"))
            return f'<li class="task"><input type="checkbox" aria-label="{escape(label)}"{state}>'
    return tag_html(token)


def tag_html(token: Token) -> str:
    return f"</{token.tag}>" if token.nesting < 0 else f"<{token.tag}>"


def code_html(token: Token, budget: Budget, coloured: bool) -> str:
    code, label = token.content.removesuffix("\n"), token.info.strip()
    language = label.split()[0].partition(":")[0] if label else ""
    copy = escape(_("Copy"))
    return (
        f'<div class="code-block"><div class="code-header"><span>{escape(label)}</span>'
        f'<button class="code-copy">{copy}</button></div>'
        f'<pre tabindex="0"><code>{highlight(code, language, budget) if coloured else escape(code)}</code></pre></div>'
    )


def maths_html(formula: Formula, budget: Budget) -> str:
    budget.check()
    mathml = None
    if formula.tex is not None and len(formula.tex) <= maths.MAX_CHARACTERS:
        mathml = maths.to_mathml(formula.tex, formula.is_display)
    if mathml is None:
        return f'<code class="maths-source">{escape(formula.source)}</code>'
    if formula.is_display or mathml.count("</") > WIDE_FORMULA_ELEMENTS:
        return f'<span class="maths-{"block" if formula.is_display else "wide"}" tabindex="0">{mathml}</span>'
    return mathml


def inline_html(tokens: list[Token], budget: Budget) -> str:
    parts = []
    emphasis = links = 0
    for token in tokens:
        match token.type:
            case "text" | "text_special":
                parts.append(escape(token.content))
            case "softbreak" | "hardbreak":
                parts.append("<br>")
            case "code_inline":
                parts.append(f"<code>{escape(token.content)}</code>")
            case "maths":
                parts.append(maths_html(token.meta["formula"], budget))
            case "footnote_reference":
                parts.append(f'<sup class="footnote-reference">{escape(token.content)}</sup>')
            case "citation":
                parts.append(token.meta["html"])
            case "image":
                parts.append(image_html(token, budget, in_link=links > 0))
            case "link_open" | "link_close":
                links += token.nesting
                if links + (token.nesting < 0) == 1:  # links cannot nest
                    parts.append(link_html(token, "href", budget) if token.nesting > 0 else "</a>")
            case _:
                emphasis += token.nesting
                too_deep = emphasis + (token.nesting < 0) > MAX_EMPHASIS_DEPTH
                parts.append(token.markup if too_deep else tag_html(token))
    # A display formula starts and ends its own line.
    html = "".join(parts).replace('<br><span class="maths-block"', '<span class="maths-block"')
    return BREAK_AFTER_DISPLAY.sub(r"\1", html)


def link_html(token: Token, address: str, budget: Budget) -> str:
    attributes = f' href="{escape(str(token.attrs[address]))}"'
    if title := token.attrs.get("title"):
        attributes += f' title="{escape(str(title))}"'
    budget.link_characters -= len(attributes)
    if budget.link_characters < 0:
        raise TimeoutError
    return f'<a class="image-link"{attributes}>' if token.type == "image" else f"<a{attributes}>"


def image_html(token: Token, budget: Budget, in_link: bool) -> str:
    """Loading an image would tell its server whatever the model put in the address."""
    label = escape(token.content or str(token.attrs["src"]))
    return label if in_link else f"{link_html(token, 'src', budget)}{label}</a>"
