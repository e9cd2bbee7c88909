"""Text files as editors really save them."""

import codecs


def decode(data: bytes) -> str:
    """Decodes UTF-8, UTF-16 or Windows' own encoding, with or without a byte-order mark, and unifies the line ends."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
