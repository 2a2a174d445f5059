"""A small DOM that applies patches as static/js/markdown.js does, and fails on any that do not fit."""

from dataclasses import dataclass, field
from html.parser import HTMLParser

from conversations.markdown import render_markdown


@dataclass
class Element:
    tag: str = "root"
    attributes: dict = field(default_factory=dict)
    children: list = field(default_factory=list)

    @property
    def text(self):
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def descendants(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child.descendants()

    def all(self, tag):
        return [element for element in self.descendants() if element.tag == tag]

    def texts(self, tag):
        return [element.text for element in self.all(tag)]

    def append_text(self, text):
        if self.children and isinstance(self.children[-1], str):
            self.children[-1] += text
        else:
            self.children.append(text)

    def apply(self, patches):
        for patch in patches:
            if "replace" in patch:
                (self.children[patch["replace"]],) = parse(patch["html"]).children
                continue
            element = self
            for _ in range(patch["depth"]):
                element = element.children[-1]
            element.edit(patch)

    def edit(self, patch):
        if "remove" in patch:
            assert patch["remove"] <= len(self.children)
            del self.children[-patch["remove"] :]
        elif "cut" in patch:
            units = self.children.pop().encode("utf-16-le")
            assert 2 * patch["cut"] <= len(units)
            if rest := units[: -2 * patch["cut"]].decode("utf-16-le"):
                self.children.append(rest)
        elif "text" in patch:
            self.append_text(patch["text"])
        else:
            self.children += parse(patch["html"]).children


class Builder(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element()]

    def handle_starttag(self, tag, attrs):
        element = Element(tag, dict(attrs))
        self.open[-1].children.append(element)
        if tag not in ("br", "hr", "input"):
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].append_text(data)


def parse(html):
    builder = Builder()
    builder.feed(html)
    builder.close()
    (root,) = builder.open
    return root


def rendered(text):
    return parse(render_markdown(text))
