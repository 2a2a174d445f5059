"""Shorter Markdown that ends the same way, so that the end of a long block can be parsed without the rest."""

import re

from markdown_it.token import Token

from conversations.markdown.rendering import lines_of

KEPT_CHARACTERS = 200  # of a paragraph; emphasis or a link that is open for longer shows when the paragraph ends
OMISSION = "\ufffc"
WORD_BOUNDARY = re.compile(r"[\s，。；、]|(?<=[\u3040-\u9fff])(?=[\u3040-\u9fff])")
CONTAINERS = {"bullet_list_open", "ordered_list_open", "list_item_open", "blockquote_open", "tbody_open"}


def without_finished_children(source: str, tokens: list[Token]) -> str:
    """Drop the finished items, rows and quoted blocks around the end of the text."""
    lines = source.split("\n")
    for parent, children in reversed(open_path(tokens)):
        if parent.type in CONTAINERS:
            # A nested container's first line also carries the markers of those around it.
            droppable = children if parent.level == 0 or parent.type == "tbody_open" else children[1:]
            if droppable:
                del lines[lines_of(droppable[0])[0] : lines_of(droppable[-1])[0]]
    return "\n".join(lines)


def without_paragraph_start(source: str, tokens: list[Token]) -> str:
    """Put OMISSION in place of most of the last paragraph. The caller checks that the cut split no markup."""
    path = open_path(tokens)
    if not path or path[-1][0].type != "paragraph_open":
        return source
    paragraph, (inline,) = path[-1]
    line_start = len(source) - len(source.split("\n", lines_of(paragraph)[0])[-1])
    start = source.find(inline.content.partition("\n")[0], line_start)
    if start < 0 or len(source) - start < 2 * KEPT_CHARACTERS:
        return source
    cut = WORD_BOUNDARY.search(source, len(source) - KEPT_CHARACTERS, len(source) - KEPT_CHARACTERS // 2)
    return source[:start] + OMISSION + source[cut.start() :] if cut else source


def open_path(tokens: list[Token]) -> list[tuple[Token, list[Token]]]:
    """The elements that hold the end of a block, outermost first, each with its children."""
    path: list[tuple[Token, list[Token]]] = []
    for token in tokens:
        if token.nesting >= 0:
            del path[token.level :]
            if path:
                path[-1][1].append(token)
            if token.nesting:
                path.append((token, []))
    return path
