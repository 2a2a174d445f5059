"""The files in a zip that staff upload. Nothing is unpacked under the names that it holds."""

import zlib
from collections.abc import Iterator
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from django.core.files import File
from django.utils.translation import gettext as _

from agents.files.code_pages import code_page_of
from agents.knowledge.contents import NewFile
from agents.knowledge.titles import is_junk, title_of
from chatproject.core.refusals import Refusal, TooLarge

# A zip is unpacked while its sender waits. At these limits, that takes about half a minute.
MAX_FILES = 5000
MAX_UNPACKED_BYTES = 2**30

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800  # flags of an entry
# The DOS code page that goes with each of Windows's own, where that is another.
_DOS_CODE_PAGES = {
    "cp1250": "cp852",
    "cp1251": "cp866",
    "cp1252": "cp850",
    "cp1253": "cp737",
    "cp1254": "cp857",
    "cp1255": "cp862",
    "cp1256": "cp720",
    "cp1257": "cp775",
}
_EAST_ASIAN = {"zh-tw": "cp950", "zh-hk": "cp950", "zh": "gb18030", "ja": "cp932", "ko": "cp949"}
_DAMAGE = (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OSError)


def files_in_zip(upload: File, name: str, language: str) -> Iterator[NewFile]:
    """Raises a Refusal before the first file, or never: a zip is added whole or not at all."""
    try:
        archive = ZipFile(upload)
        entries = _wanted_entries(archive, name, language)
        for entry in entries.values():
            _read_through(archive, entry)
    except _DAMAGE:
        raise Refusal(_("“%s” cannot be unpacked. It seems to be damaged or incomplete.") % name) from None
    for title, entry in entries.items():
        with File(archive.open(entry)) as file:
            file.size = entry.file_size  # ZipFile never gives more than this
            yield NewFile(title, file)


def _wanted_entries(archive: ZipFile, name: str, language: str) -> dict[str, ZipInfo]:
    paths = _paths(archive.infolist(), language)
    wanted = [(path, entry) for path, entry in paths if not path.endswith(("/", "\\")) and not is_junk(path)]
    if not wanted:
        raise Refusal(_("“%s” holds no files.") % name)
    if len(wanted) > MAX_FILES:
        cause = _("“%(name)s” holds too many files. The limit is %(limit)s.")
        raise TooLarge(cause % {"name": name, "limit": f"{MAX_FILES:,}"})
    if sum(entry.file_size for _path, entry in wanted) > MAX_UNPACKED_BYTES:
        cause = _("“%(name)s” is too large once it is unpacked. The limit is %(limit)s MB.")
        raise TooLarge(cause % {"name": name, "limit": f"{MAX_UNPACKED_BYTES // 2**20:,}"})
    entries: dict[str, ZipInfo] = {}
    for path, entry in wanted:
        if entry.flag_bits & _ENCRYPTED:
            raise Refusal(_("“%s” is encrypted. Add a zip that opens without a password.") % name)
        # Python unpacks the other methods without a bound on memory, or not at all.
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise Refusal(_("“%s” is packed in an unusual way. Unpack it and add its files.") % name)
        if entries.setdefault(title_of(path), entry) is not entry:
            cause = _("“%(name)s” holds two files named “%(title)s”. Rename one of them.")
            raise Refusal(cause % {"name": name, "title": title_of(path)})
    return entries


def _read_through(archive: ZipFile, entry: ZipInfo) -> None:
    """Which checks its checksum."""
    with archive.open(entry) as file:
        while file.read(2**20):
            pass


def _paths(entries: list[ZipInfo], language: str) -> list[tuple[str, ZipInfo]]:
    """Python reads a name that is not marked as UTF-8 as code page 437, which only American Windows writes."""
    unmarked = {entry: entry.filename.encode("cp437") for entry in entries if not entry.flag_bits & _UTF8_NAME}
    encoding = _encoding_of(b"\n".join(unmarked.values()), language)
    return [
        (unmarked[entry].decode(encoding, "replace") if entry in unmarked else entry.filename, entry)
        for entry in entries
    ]


def _encoding_of(names: bytes, language: str) -> str:
    try:
        names.decode()
    except UnicodeDecodeError:
        return _windows_encoding(names, language)
    return "utf-8"  # as macOS writes them


def _windows_encoding(names: bytes, language: str) -> str:
    """Windows writes them in the DOS code page of its language. East Asian ones can be told whatever that is."""
    import chardet

    for tag, encoding in _EAST_ASIAN.items():
        if language.lower().startswith(tag):
            return encoding
    windows = code_page_of(language)
    own = _DOS_CODE_PAGES.get(windows, windows)
    guess = chardet.detect(names, include_encodings={own, *_EAST_ASIAN.values()}, compat_names=False)
    return guess["encoding"] or own
