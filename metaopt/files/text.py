"""Text files as people and spreadsheets save them: in any usual encoding, and with any usual separator."""

import re
from pathlib import Path

from metaopt.errors import InputError

MAX_MEGABYTES = 200

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_WINDOWS = ["cp1252", "cp1251", "cp932", "gb18030", "cp949"]
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_SAMPLE_LINES = 60


def read_bytes(path: Path) -> bytes:
    """A file's or a pipe's content, refused past the limit."""
    limit = MAX_MEGABYTES * 10**6
    with path.open("rb") as file:
        if path.stat().st_size > limit or len(content := file.read(limit + 1)) > limit:
            raise InputError(f"the file is past the limit of {MAX_MEGABYTES} MB")
    return content


def decode(content: bytes) -> tuple[str, str]:
    """The text, without the marks and padding that exports leave, and the name of its encoding."""
    from chardet import detect

    encoding = detect(content, max_bytes=len(content) or 1, include_encodings=_UNICODE + _WINDOWS)["encoding"]
    if encoding is None:
        raise InputError("the file is not text: save it as CSV")
    return content.decode(encoding, "replace").replace("\0", "").strip("\ufeff\x1a"), encoding


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, only as an editor breaks them."""
    return _LINE.findall(text)


def find_separator(lines: list[str], choices: str = ",;\t|") -> str:
    """The standard library's sniffer fails on titles and decimal commas, where CleverCSV's does not."""
    from clevercsv import Sniffer

    filled = [line for line in lines[: 20 * _SAMPLE_LINES] if line.strip()]
    plain = [line for line in filled if not line.startswith(("#", "%", "//"))]
    sample = "\n".join(line.rstrip("\r\n")[:2000] for line in (plain if len(plain) > 1 else filled)[:_SAMPLE_LINES])
    dialect = Sniffer().sniff(sample, delimiters=list(choices)) if sample else None
    return dialect.delimiter if dialect and dialect.delimiter else ","
