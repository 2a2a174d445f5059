"""Text whose encoding is declared, as that of a web page or a mail is."""

import webencodings

from agents.files.plain_text import decode
from agents.files.results import Content, Omission, Options

MAX_LOST_SHARE = 0.1  # of the characters beyond ASCII. A few are lost where a text was cut, and most to a wrong label


def decode_declared(data: bytes, label: str, options: Options) -> Content:
    """A label means what it does to a browser, so "gb2312" is GBK. Text that does not fit it is read as if it had none.

    UTF-8 goes first: editors save it under the old label, and other encodings hardly ever pass for it.
    """
    declared = webencodings.lookup(label) or webencodings.UTF8
    encodings = [webencodings.UTF8, declared]
    if data.isascii():  # ISO-2022-JP is too
        encodings = [declared]
    elif options.encoding:
        encodings = []
    for encoding in encodings:
        text, _ = webencodings.decode(data, encoding)
        text = text.rstrip("\0")  # Outlook ends some texts so
        lost = text.count("\ufffd")
        if lost <= MAX_LOST_SHARE * (len(text) - len(text.encode("ascii", "ignore"))) and "\0" not in text:
            return Content("text/plain", text, omissions=[Omission("characters", str(lost))] if lost else [])
    return decode(data, options)
