"""A table of text, written as Markdown or LaTeX with every name kept as text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass


class Best(str):
    """A cell that is set in bold."""


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # the first columns, which hold names and are aligned left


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
        "χ": r"$\chi$",
        "²": r"$^2$",
    }
)


def to_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", _one_line(text)).translate(_ENTITIES)

    header, *rows = _cells(table, escape, "**{}**")
    rule = [":--" if index < table.text_columns else "--:" for index in range(len(header))]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    return "\n".join([f"### {escape(table.title)}", "", *lines, "", escape(table.caption), ""])


def to_latex(table: Table) -> str:
    """A float that needs the booktabs and graphicx packages. It shrinks if it is wider than the text."""

    def escape(text: str) -> str:
        return _one_line(text).translate(_LATEX)

    header, *rows = (" & ".join(row) + r" \\" for row in _cells(table, escape, r"\textbf{{{}}}"))
    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escape(table.title)}. {escape(table.caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _cells(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    return [
        [bold.format(escape(cell)) if isinstance(cell, Best) else escape(cell) for cell in row]
        for row in (table.header, *table.rows)
    ]


def _one_line(text: str) -> str:
    return " ".join(text.split())
