"""Text from files that other tools wrote. PowerShell's `>` writes UTF-16, and many Windows editors add a BOM."""

import codecs


def decode_text(data: bytes) -> str:
    """Decodes UTF-8 or UTF-16, with or without a BOM. Raises UnicodeDecodeError for anything else."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    # JSON and YAML start with an ASCII character, which UTF-16 pads with a zero byte on one side.
    match data[:2].find(0):
        case 0:
            return data.decode("utf-16-be")
        case 1:
            return data.decode("utf-16-le")
        case _:
            return data.decode("utf-8-sig")
