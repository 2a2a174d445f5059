"""Word, PowerPoint and OpenDocument files, written as XML."""

import posixpath

from tests.files.samples import read, zipped

_FORMATS = "http://schemas.openxmlformats.org"
_PREFIXES = ("w", "m", "mc", "a", "p", "c", "v", "o", "office", "text", "table", "draw", "style", "xlink", "dc")
NAMESPACES = f'xmlns:r="{_FORMATS}/officeDocument/2006/relationships" ' + " ".join(
    f'xmlns:{prefix}="urn:{prefix}"' for prefix in _PREFIXES
)


def lines(data, suffix="", **options):
    return [line for line in read(data, suffix, **options).text.splitlines() if line and "| --- |" not in line]


def omissions(data, suffix=""):
    return {each.kind: each.detail for each in read(data, suffix).omissions}


def part(tag, inner, attributes=""):
    return f"<{tag} {NAMESPACES} {attributes}>{inner}</{tag}>"


def links(source, **targets):
    """The part that has `source`'s links. Each is of the kind that its id names."""
    entries = [
        f'<Relationship Id="{name}" Type="{_FORMATS}/{name.rstrip("0123456789")}" Target="{target}"'
        + (' TargetMode="External"/>' if ":" in target else "/>")
        for name, target in targets.items()
    ]
    folder, name = posixpath.split(source)
    return {posixpath.join(folder, "_rels", f"{name}.rels"): f"<Relationships>{''.join(entries)}</Relationships>"}


def word_xml(body, doctype="", **parts):
    """A Word file with this body. `parts` are the insides of its other parts, such as its styles."""
    targets = {name: f"{name}.xml" for name in parts} | {"hyperlink": "https://example.org/terms"}
    return zipped(
        links("", officeDocument="word/document.xml")
        | links("word/document.xml", **targets)
        | {"word/document.xml": doctype + part("w:document", f"<w:body>{body}</w:body>")}
        | {f"word/{name}.xml": part(f"w:{name}", inner) for name, inner in parts.items()}
    )


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(text, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{text if text.startswith('<') else run(text)}</w:p>"


def chart(categories, number_format="General", category_format="", **series):
    def points(values, code):
        each = (f'<c:pt idx="{at}"><c:v>{v}</c:v></c:pt>' for at, v in enumerate(values) if v is not None)
        return f"<c:numRef><c:numCache><c:formatCode>{code}</c:formatCode>{''.join(each)}</c:numCache></c:numRef>"

    plotted = "".join(
        f"<c:ser><c:tx><c:v>{name}</c:v></c:tx><c:cat>{points(categories, category_format)}</c:cat>"
        f"<c:val>{points(values, number_format)}</c:val></c:ser>"
        for name, values in series.items()
    )
    title = "<c:title><a:p><a:r><a:t>Sales</a:t></a:r></a:p></c:title>"
    return f"<c:chart>{title}<c:plotArea><c:barChart>{plotted}</c:barChart></c:plotArea></c:chart>"
