"""From a file to rows of cells."""

import csv
import io
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from metaopt.core.errors import InputError
from metaopt_problems.effort.tables.cells import is_comment
from metaopt_problems.effort.tables.sheet import MAX_MEGABYTES, Sheet, check_extent

_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 cp932 gb18030 cp949".split()  # noqa: SIM905
_SEPARATORS = [",", ";", "\t", "|"]
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods; xls
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_EXTENT = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,7})"')
_SAMPLE_LINES = 60


def read_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        content = b"" if path.stat().st_size > MAX_MEGABYTES * 10**6 else file.read(MAX_MEGABYTES * 10**6 + 1)
        if max(path.stat().st_size, len(content)) > MAX_MEGABYTES * 10**6:
            raise InputError(f"the file is past the limit of {MAX_MEGABYTES} MB")
    return content


def is_workbook(content: bytes) -> bool:
    return content.startswith(_WORKBOOKS)


def decode(content: bytes, notes: list[str]) -> str:
    from chardet import detect

    encoding = detect(content, max_bytes=len(content) or 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("the file is neither text nor a workbook: save it as CSV or xlsx")
    if not encoding.lower().startswith(("utf", "ascii")):
        notes.append(f"The text is not UTF-8, and was read as {encoding}.")
    return content.decode(encoding, "replace").replace("\0", "")


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, only as an editor breaks them."""
    check_extent(max(text.count("\n"), text.count("\r")))
    return _LINE.findall(text.lstrip("\ufeff").rstrip("\x1a"))


def find_separator(lines: list[str]) -> str:
    """The standard library's sniffer fails on titles and decimal commas, where CleverCSV's does not."""
    from clevercsv import Sniffer

    filled = [line for line in lines[: 20 * _SAMPLE_LINES] if line.strip()]
    plain = [line for line in filled if not is_comment(line)]
    sample = "\n".join(line.rstrip("\r\n")[:2000] for line in (plain if len(plain) > 1 else filled)[:_SAMPLE_LINES])
    dialect = Sniffer().sniff(sample, delimiters=[*_SEPARATORS, " "]) if sample else None
    return dialect.delimiter if dialect and dialect.delimiter else ","


def read_delimited(lines: list[str], separator: str) -> Sheet:
    sheet = Sheet(separator=separator)
    if separator == " ":
        lines = [line.strip(" \r\n") + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for row in reader:
            if reader.line_num > start + 1:  # a line break in a cell, or a stray quote that swallows rows
                list(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            if any(row):
                check_extent(len(lines) if len(sheet.rows) == _SAMPLE_LINES else 1, len(row))
                sheet.rows.append(tuple(map(sys.intern, row)))  # repeated cells share their memory
                sheet.numbers.append(start + 1)
            start = reader.line_num
    except csv.Error as error:
        cause = "a cell that is too long, or " * ("limit" in str(error))
        raise InputError(f"row {start + 1} has {cause}a quotation mark that is not closed") from None
    return sheet


class Workbook:
    """The sheets of an xlsx, xls or ods file."""

    def __init__(self, content: bytes) -> None:
        from python_calamine import CalamineWorkbook, SheetVisibleEnum

        with _readable():
            if content.startswith(_WORKBOOKS[0]):
                _check_archive(content)
            self._book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        self.names: list[str] = self._book.sheet_names
        self.visible = [each.name for each in self._book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]

    def read(self, name: str) -> Sheet:
        from python_calamine import CellError

        with _readable():
            cells = self._book.get_sheet_by_name(name, load_merged_cells=False)
        check_extent(cells.height, cells.width)
        sheet = Sheet()
        if cells.start is None:
            return sheet
        rows: list[list[Any]] = cells.to_python(preserve_errors=True)
        for number, row in enumerate(rows, cells.start[0] + 1):
            if row.count("") < len(row):
                if CellError in map(type, row):  # such as #DIV/0!, which is then refused like any other bad cell
                    row = [cell.value if isinstance(cell, CellError) else cell for cell in row]
                sheet.rows.append(tuple(map(_shared, row)))
                sheet.numbers.append(number)
        return sheet


def _shared(cell: Any) -> Any:
    return sys.intern(cell) if type(cell) is str else cell


@contextmanager
def _readable() -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        yield
    except InputError:
        raise
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"the file is damaged, locked by a password or not a workbook ({error})") from None


def _check_archive(content: bytes) -> None:
    """Refuse a workbook past the limits before it is unpacked."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > 5 * MAX_MEGABYTES * 10**6:
            raise InputError(f"the unpacked workbook is past the limit of {5 * MAX_MEGABYTES:,} MB")
        for member in archive.namelist():
            with archive.open(member) as part:
                extent = _EXTENT.search(part.read(4096))
            if extent:
                columns = sum((letter - 64) * 26**k for k, letter in enumerate(reversed(extent[1])))
                # Formatting alone can stretch a sheet to the last row or column, so only the area counts here.
                check_extent(int(extent[2]) * columns // 100, 40)
