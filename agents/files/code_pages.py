"""The single-byte code page in which Windows, and so Excel, saves text for each language."""

WESTERN = "cp1252"

_LANGUAGES = {
    "cp1250": "bs cs hr hu pl ro sk sl sq sr-latn tk",
    "cp1251": "az-cyrl ba be bg bs-cyrl kk ky mk mn ru sr tg tt uk uz-cyrl",
    "cp1253": "el",
    "cp1254": "az tr uz",
    "cp1255": "he yi",
    "cp1256": "ar ckb fa ug ur",
    "cp1257": "et lt lv",
    "cp1258": "vi",
    "cp874": "th",
}
_CODE_PAGES = {language: code_page for code_page, languages in _LANGUAGES.items() for language in languages.split()}


def code_page_of(language: str) -> str:
    """For a tag such as "pl", "pt-BR" or "sr-Latn-RS"."""
    parts = language.lower().replace("_", "-").split("-")
    return _CODE_PAGES.get("-".join(parts[:2])) or _CODE_PAGES.get(parts[0], WESTERN)
