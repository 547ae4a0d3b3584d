"""HTML pages, and tables in Markdown and LaTeX. In each of them, users' text stays text."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import jinja2

from metaopt.reports.words import one_line


def render_page(package: str, template: str, **values: object) -> str:
    """Fill a template from a package's folder `templates`. It begins with `{% extends "page.html" %}`."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("metaopt.reports")])
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.globals.update(values)  # so that macros see them too
    return environment.get_template(template).render()


class Best(str):
    """A cell that is set in bold."""


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are already text, for any of the markups."""

    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # the first columns, which hold names and are aligned left
    footer: Sequence[Sequence[str]] = ()  # rows of totals

    @classmethod
    def of(cls, title: str, caption: str, columns: Mapping[str, Iterable[str]], text_columns: int = 1) -> "TextTable":
        return cls(title, caption, list(columns), list(zip(*columns.values(), strict=True)), text_columns)


_LATEX_ROWS = 36  # of one float, which cannot break across pages
_LATEX_FLOATS = 8  # before a new page, since LaTeX holds only so many that it has not yet placed
_PAGE_LETTERS = 112  # of one row
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]|$~#]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after a line's end, LaTeX would take these two for its arguments
        "*": "{*}",
        "–": "--",
        "−": "$-$",
        "±": r"$\pm$",
        "†": r"\dag{}",
        "↓": r"$\downarrow$",
        "↑": r"$\uparrow$",
        "χ": r"$\chi$",
        "²": r"$^2$",
    }
)


def to_markdown(table: TextTable) -> str:
    """The table in Markdown, with users' text escaped."""

    def escape(text: str) -> str:
        return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", one_line(text)).translate(_ENTITIES)

    header, *rows = _cells(table, escape, "**{}**")
    rule = [":--" if index < table.text_columns else "--:" for index in range(len(header))]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    return "\n".join([f"### {escape(table.title)}", "", *lines, "", escape(table.caption), ""])


def to_latex(table: TextTable) -> str:
    """Floats that need the booktabs and graphicx packages. A long or wide table continues in further floats."""
    floats: list[str] = []
    for block in column_blocks(table):
        for start in range(0, len(block.rows), _LATEX_ROWS):
            footer = block.footer if start + _LATEX_ROWS >= len(block.rows) else ()
            part = replace(block, rows=block.rows[start : start + _LATEX_ROWS], footer=footer)
            if floats:
                part = replace(part, caption="Continued.")
            floats.append(_float(part))
            if len(floats) % _LATEX_FLOATS == 0:
                floats[-1] += "\\clearpage\n"
    return "\n".join(floats)


def column_blocks(table: TextTable) -> list[TextTable]:
    """The columns of figures in even blocks that fit a page, each after the columns of names."""
    widths = [2 + max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    names = range(table.text_columns)
    figures = range(table.text_columns, len(widths))
    room = max(_PAGE_LETTERS - sum(widths[: len(names)]), _PAGE_LETTERS // 2)
    size = len(widths)  # columns of figures in a block
    if figures and sum(widths) > _PAGE_LETTERS:
        most = max(room // max(widths[len(names) :]), 1)
        blocks = math.ceil(len(figures) / most)
        size = math.ceil(len(figures) / blocks)

    def cut(rows: Sequence[Sequence[str]], start: int) -> list[list[str]]:
        return [[row[k] for k in (*names, *figures[start : start + size])] for row in rows]

    return [
        replace(table, header=cut([table.header], k)[0], rows=cut(table.rows, k), footer=cut(table.footer, k))
        for k in range(0, len(figures) or 1, size)
    ]


def _float(table: TextTable) -> str:
    def escape(text: str) -> str:
        return one_line(text).translate(_LATEX)

    header, *rows = (" & ".join(row) + r" \\" for row in _cells(table, escape, r"\textbf{{{}}}"))
    if table.footer:
        rows.insert(len(table.rows), r"\midrule")
    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{escape(table.title)}. {escape(table.caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _cells(table: TextTable, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    return [
        [bold.format(escape(cell)) if isinstance(cell, Best) else escape(cell) for cell in row]
        for row in (table.header, *table.rows, *table.footer)
    ]
