"""Text files as people and spreadsheets save them: in any usual encoding, and with any usual separator."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from metaopt.errors import InputError

MAX_MEGABYTES = 200

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_WINDOWS = ["cp1252", "cp1251", "cp932", "gb18030", "cp949"]
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_PROSE = re.compile(r'"[^"]*"|^(?:[#%]|//) .*|[A-Za-z]+(?: [(A-Za-z]+)*', re.MULTILINE)  # its commas separate nothing
_FIGURE = re.compile(r"\s*[-+]?\d[\d.,]*\s*")
_SAMPLE = 20_000  # lines, and then characters


def read_bytes(path: Path) -> bytes:
    """A file's or a pipe's content, refused past the limit."""
    limit = MAX_MEGABYTES * 10**6
    with path.open("rb") as file:
        if path.stat().st_size <= limit:
            content = file.read(limit + 1)  # a pipe does not know its size
            if len(content) <= limit:
                return content
    raise InputError(f"the file is past the limit of {MAX_MEGABYTES} MB")


def find_encoding(content: bytes) -> str:
    """The name of the encoding of a file's content, or of its beginning."""
    from chardet import detect

    encoding = detect(content, max_bytes=len(content) or 1, include_encodings=_UNICODE + _WINDOWS)["encoding"]
    if encoding is None:
        raise InputError("the file is not text: save it as CSV")
    return encoding


def decode(content: bytes) -> tuple[str, str]:
    """The text, without the marks and padding that exports leave, and the name of its encoding."""
    encoding = find_encoding(content)
    return content.decode(encoding, "replace").replace("\0", "").strip("\ufeff\x1a"), encoding


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, only as an editor breaks them."""
    return _LINE.findall(text)


def find_separator(lines: list[str]) -> str:
    """The separator of the cells. CleverCSV finds it, since the standard library fails on titles and decimal commas."""
    from clevercsv import Sniffer

    sample = _PROSE.sub("x", "".join(lines[:_SAMPLE])[: 200 * _SAMPLE])[:_SAMPLE]
    return getattr(Sniffer().sniff(sample, delimiters=list(",;\t| ")), "delimiter", "") or ","


def read_rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row that has any, after the number of the line on which the row begins."""
    csv.field_size_limit(MAX_MEGABYTES * 10**6)
    if separator == " ":
        lines = (line.strip(" \r\n") + "\n" for line in lines)
    spanned: list[str] = []  # the lines of the row that is being read

    def noted() -> Iterator[str]:
        for line in lines:
            spanned.append(line)
            yield line

    reader = csv.reader(noted(), delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for row in reader:
            if len(spanned) > 1:  # a line break in a cell, or a stray quote that swallows rows
                list(csv.reader(spanned, reader.dialect, strict=True))  # which raises if a quote is not closed
                if sum(_is_whole_row(line.split(separator), row) for line in spanned) > 1:
                    raise InputError(
                        f"the quotation marks in lines {start + 1} and {reader.line_num} join those rows into one: "
                        "remove them"
                    )
            if any(row):
                yield start + 1, row
            start = reader.line_num
            spanned.clear()
    except csv.Error:
        raise InputError(f"line {start + 1} has a quotation mark that is not closed") from None


def _is_whole_row(pieces: list[str], row: list[str]) -> bool:
    """Whether a line is a row of figures by itself, unlike a line of a long note."""
    return len(pieces) == len(row) and any(map(_FIGURE.fullmatch, pieces))
