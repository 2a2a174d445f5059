"""Equations as LaTeX, from Office's markup and from MathML. Their characters alone would make 12 of one half."""

from xml.etree.ElementTree import Element

# Each part's text takes the place of its name.
_OFFICE_FORMS = {
    "sSup": "{e}^{{{sup}}}",
    "sSub": "{e}_{{{sub}}}",
    "sSubSup": "{e}_{{{sub}}}^{{{sup}}}",
    "sPre": "{{}}_{{{sub}}}^{{{sup}}}{e}",
    "limLow": "{e}_{{{lim}}}",
    "limUpp": "{e}^{{{lim}}}",
    "func": "{fName} {e}",
    "f": r"\frac{{{num}}}{{{den}}}",
    "rad": r"\sqrt[{deg}]{{{e}}}",
    "bar": r"\overline{{{e}}}",
    "nary": "_{{{sub}}}^{{{sup}}} {e}",
}
_OFFICE_PARTS = ("e", "sub", "sup", "lim", "fName", "num", "den", "deg")
_MATHML_FORMS = {
    "msup": "{0}^{{{1}}}",
    "mover": "{0}^{{{1}}}",
    "msub": "{0}_{{{1}}}",
    "munder": "{0}_{{{1}}}",
    "msubsup": "{0}_{{{1}}}^{{{2}}}",
    "munderover": "{0}_{{{1}}}^{{{2}}}",
    "mfrac": r"\frac{{{0}}}{{{1}}}",
    "mroot": r"\sqrt[{1}]{{{0}}}",
    "mmultiscripts": "{0}_{{{1}}}^{{{2}}}",
}
_NEXT_ROW = r" \\ "


def office_equation(equation: Element) -> str:
    text = _office(equation).replace("_{}", "").replace("^{}", "").replace(r"\sqrt[]", r"\sqrt").strip()
    return text and f"${text}$"


def _office(element: Element) -> str:
    def setting(name: str, default: str) -> str:
        found = element.find(f"{element.tag}Pr/{name}")
        return default if found is None else found.get("val", "")

    if element.tag == "t":
        return element.text or ""
    if element.tag in {"del", "moveFrom"} or element.tag.endswith("Pr"):
        return ""
    if form := _OFFICE_FORMS.get(element.tag):
        parts = dict.fromkeys(_OFFICE_PARTS, "") | {child.tag: _office(child) for child in element}
        if element.tag == "nary":
            return setting("chr", "∫") + form.format_map(parts)
        if element.tag == "f" and setting("type", "") == "noBar":
            form = r"{{{num} \atop {den}}}"
        return form.format_map(parts)
    pieces = [_office(child) for child in element if not child.tag.endswith("Pr")]
    match element.tag:
        case "d":
            return setting("begChr", "(") + setting("sepChr", "|").join(pieces) + setting("endChr", ")")
        case "acc":
            return "".join(pieces) + setting("chr", "\u0302")
        case "m":
            return _matrix(pieces)
        case "mr":
            return " & ".join(pieces)
        case "eqArr" | "oMathPara":
            return _NEXT_ROW.join(pieces)
    return "".join(pieces)


def mathml_equation(equation: Element) -> str:
    text = _mathml(equation).strip()
    return text and f"${text}$"


def _mathml(element: Element) -> str:
    if element.tag in {"annotation", "annotation-xml", "mphantom"}:
        return ""
    pieces = [_mathml(child) for child in element]
    if form := _MATHML_FORMS.get(element.tag):
        return form.format(*pieces, "", "", "") + "".join(pieces[3:])
    match element.tag:
        case "msqrt":
            return rf"\sqrt{{{''.join(pieces)}}}"
        case "mfenced":
            return element.get("open", "(") + ",".join(pieces) + element.get("close", ")")
        case "mtable":
            return _matrix(pieces)
        case "mtr":
            return " & ".join(pieces)
        case "mspace":
            return " "
    return (element.text or "").strip() + "".join(pieces)


def _matrix(rows: list[str]) -> str:
    return rf"\begin{{matrix}}{_NEXT_ROW.join(rows)}\end{{matrix}}"
