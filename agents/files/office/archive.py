"""The zip files of Office and OpenDocument, whose parts are unpacked only when asked for, and within limits."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from io import BytesIO
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from agents.files.results import Unreadable

MAX_XML_BYTES = 80 * 2**20  # pictures are never unpacked, and do not count
MAX_TAGS = 2_000_000  # more could not be read within the limit on memory


class Archive:
    def __init__(self, data: bytes) -> None:
        self._zip = ZipFile(BytesIO(data))
        self._entries = {entry.filename.lower().replace("\\", "/"): entry for entry in self._zip.infolist()}
        self._bytes = self._tags = 0

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._entries

    def unpacked(self, name: str) -> bytes:
        entry = self._entries[name.lower()]
        self._bytes += entry.file_size
        if self._bytes > MAX_XML_BYTES:
            raise Unreadable("too_complex")
        return self._zip.open(entry).read(entry.file_size)

    def xml(self, name: str) -> Element:
        """A part's tree, or an empty one if there is no such part.

        Names lose their namespaces, which differ between versions of a format. Those that point to a link keep "r:".
        """
        if name not in self:
            return Element("")
        data = self.unpacked(name)
        self._tags += data.count(b"<")
        if self._tags > MAX_TAGS:
            raise Unreadable("too_complex")
        if b"<!ENTITY" in data:  # no office program writes them, and they would unpack past the limits
            raise Unreadable("damaged")
        root = fromstring(data)
        for element in root.iter():
            element.tag = _tag_name(element.tag)
            if attributes := element.items():
                element.attrib = {_attribute_name(key): value for key, value in attributes}
        return root


@cache
def _tag_name(name: str) -> str:
    return name.rpartition("}")[2]


@cache
def _attribute_name(name: str) -> str:
    namespace, _, local_name = name.rpartition("}")
    return f"r:{local_name}" if namespace.endswith("/relationships") else local_name


@dataclass(frozen=True)
class Link:
    kind: str  # such as "styles" or "hyperlink"
    target: str  # the name of a part, or an address outside, which is never opened


class Part:
    """A part of an Office file. The one without a name is the file itself, which links to its main part."""

    def __init__(self, archive: Archive, name: str = "") -> None:
        self.archive, self.name = archive, name

    @cached_property
    def xml(self) -> Element:
        return self.archive.xml(self.name)

    @cached_property
    def _links(self) -> dict[str | None, Link]:
        folder, name = posixpath.split(self.name)
        links = {}
        for link in self.archive.xml(posixpath.join(folder, "_rels", f"{name}.rels")):
            target = link.get("Target", "")
            if link.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join(folder, target.replace("\\", "/"))).lstrip("/")
                target = target if target in self.archive else unquote(target)
            links[link.get("Id")] = Link(posixpath.basename(link.get("Type", "")), target)
        return links

    def target(self, link_id: str | None) -> str:
        return self._links[link_id].target if link_id in self._links else ""

    def file_name(self, link_id: str | None) -> str:
        return posixpath.basename(self.target(link_id).replace("\\", "/"))

    def linked(self, link_id: str | None) -> "Part":
        return Part(self.archive, self.target(link_id))

    def related(self, kind: str) -> "Part":
        return Part(self.archive, next((link.target for link in self._links.values() if link.kind == kind), ""))


def main_part(data: bytes, tag: str) -> Part:
    part = Part(Archive(data)).related("officeDocument")
    if part.xml.tag != tag:
        raise Unreadable("damaged")
    return part


def children(element: Element) -> Iterator[Element]:
    """Office stores newer things twice: as they are, and in a form for older programs. This gives the first."""
    for child in element:
        if child.tag == "AlternateContent":
            yield from children(next((form for form in child if len(form)), Element("")))
        else:
            yield child


def value(element: Element, path: str, attribute: str = "val", default: str = "") -> str:
    found = element.find(path)
    return default if found is None else found.get(attribute, default)


def words(element: Element | None) -> str:
    """All the text in it, for where formatting does not matter."""
    if element is None:
        return ""
    pieces = [(each.text or "") if each.tag == "t" else " " for each in element.iter() if each.tag in {"t", "p", "br"}]
    return "".join(pieces).strip()


def is_on(element: Element, path: str) -> bool:
    found = element.find(path)
    return found is not None and is_true(found.get("val", "1"))


def is_true(text: str | None) -> bool:
    return text in {"1", "true", "on"}
