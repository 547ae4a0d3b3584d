"""A table of text, written as Markdown or LaTeX with every name kept as text."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from metaopt.reports.words import one_line


class Best(str):
    """A cell that is set in bold."""


@dataclass(frozen=True)
class TextTable:
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # the first columns, which hold names and are aligned left

    @classmethod
    def of(cls, title: str, caption: str, columns: Mapping[str, Iterable[str]], text_columns: int = 1) -> "TextTable":
        return cls(title, caption, list(columns), list(zip(*columns.values(), strict=True)), text_columns)


_LATEX_ROWS = 36  # of one float, which cannot break across pages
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
        "†": r"\dag{}",
        "↓": r"$\downarrow$",
        "↑": r"$\uparrow$",
        "χ": r"$\chi$",
        "²": r"$^2$",
    }
)


def to_markdown(table: TextTable) -> str:
    def escape(text: str) -> str:
        return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", one_line(text)).translate(_ENTITIES)

    header, *rows = _cells(table, escape, "**{}**")
    rule = [":--" if index < table.text_columns else "--:" for index in range(len(header))]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    return "\n".join([f"### {escape(table.title)}", "", *lines, "", escape(table.caption), ""])


def to_latex(table: TextTable) -> str:
    """Floats that need the booktabs and graphicx packages. They shrink if they are wider than the text."""
    floats = []
    for start in range(0, len(table.rows), _LATEX_ROWS):
        rows = table.rows[start : start + _LATEX_ROWS]
        floats.append(_float(replace(table, rows=rows, caption="Continued." if start else table.caption)))
    return "\n".join(floats)


def _float(table: TextTable) -> str:
    def escape(text: str) -> str:
        return one_line(text).translate(_LATEX)

    header, *rows = (" & ".join(row) + r" \\" for row in _cells(table, escape, r"\textbf{{{}}}"))
    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{escape(table.title)}. {escape(table.caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _cells(table: TextTable, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    return [
        [bold.format(escape(cell)) if isinstance(cell, Best) else escape(cell) for cell in row]
        for row in (table.header, *table.rows)
    ]
