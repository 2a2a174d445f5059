import re
from functools import cache
from urllib.parse import urlsplit

from django.conf import settings
from markdown_it import MarkdownIt

ROOT = settings.BASE_DIR


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links_of(page):
    inline = [child for token in tokens_of(page) for child in token.children or []]
    return [each.attrs.get("href") or each.attrs["src"] for each in inline if each.type in ("link_open", "image")]


def anchors_of(page):
    """As GitHub makes them from the headings."""
    tokens = tokens_of(page)
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    address = urlsplit(link)
    if address.scheme:
        return True
    target = (page.parent / address.path).resolve() if address.path else page
    return target.exists() and (not address.fragment or address.fragment in anchors_of(target))


def test_every_link_in_the_manual_leads_to_a_file_and_a_heading():
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
    links = [(page, link) for page in pages for link in links_of(page)]
    assert len(links) > 100
    assert [f"{page.name}: {link}" for page, link in links if not leads_somewhere(page, link)] == []
