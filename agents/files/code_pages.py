"""The encodings in which Windows, and so Excel, saves text for each language."""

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
_EAST_ASIAN = {"ja": "cp932", "ko": "cp949", "zh": "gb18030"}
_EAST_ASIAN |= dict.fromkeys(("zh-hant", "zh-hk", "zh-mo", "zh-tw"), "big5hkscs")
_CODE_PAGES = {language: code_page for code_page, languages in _LANGUAGES.items() for language in languages.split()}


def code_page_of(language: str) -> str:
    """The single-byte one, for a tag such as "pl", "pt-BR" or "sr-Latn-RS"."""
    return _for_language(_CODE_PAGES, language) or WESTERN


def east_asian_of(language: str) -> str:
    """Empty for other languages."""
    return _for_language(_EAST_ASIAN, language)


def _for_language(encodings: dict[str, str], language: str) -> str:
    parts = language.lower().replace("_", "-").split("-")
    return encodings.get("-".join(parts[:2])) or encodings.get(parts[0], "")
