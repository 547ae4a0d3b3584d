"""A result in a few lines of text, or as a small table for a notebook."""

from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from metaopt.files.messages import printable

if TYPE_CHECKING:
    from metaopt.core.result import Result

Item = TypeVar("Item")

MOST_ROWS = 20  # of variables in a table

_MOST_ITEMS = 8  # of a list in a line
_MOST_LETTERS = 40  # of a name or an option
_LEFT = ' style="text-align: left"'


def as_text(result: "Result") -> str:
    """A line for each of the main fields, under the field's name."""
    rows = _rows(result, spread=False)
    width = max(len(name) for name, _ in rows)
    return "\n".join(f"{name:>{width}}: {one_line(text)}" for name, text in rows)


def as_html(result: "Result") -> str:
    """The same, with a row for each named variable."""
    return html_table(_rows(result, spread=True))


def html_table(rows: Sequence[Sequence[str]], header: Sequence[str] = (), notes: Sequence[str] = ()) -> str:
    """A table whose rows begin with their names, with notes under it. The classes keep MathJax away from it."""
    lines = ["".join(f"<th{_LEFT}>{_escaped(text)}</th>" for text in header)] if header else []
    for name, *cells in rows:
        lines.append(f"<th{_LEFT}>{_escaped(name)}</th>" + "".join(f"<td{_LEFT}>{_escaped(x)}</td>" for x in cells))
    table = "".join(f"<tr>{line}</tr>" for line in lines)
    under = "".join(f"<div>{_escaped(note)}</div>" for note in notes)
    return f'<div class="tex2jax_ignore mathjax_ignore"><table>{table}</table>{under}</div>'


def one_line(text: str) -> str:
    """Users' text with its control characters and line breaks spelled out."""
    return printable(text).replace("\n", "\\n")


def _escaped(text: str) -> str:
    """Escape text for HTML. Each dollar sign gets its own element, so that no notebook reads two as a formula."""
    return escape(one_line(text)).replace("$", "<span>$</span>")


def _rows(result: "Result", spread: bool) -> list[tuple[str, str]]:
    """The name and the text of each main field. With `spread`, each named variable has its own row."""
    if not result.objectives:
        error = "" if result.fun_stderr is None else f" ± {result.fun_stderr:.2g}"
        rows = [("fun", f"{result.fun:.10g}{error}"), *_point_rows("x", result.x, spread)]
    elif len(result.fun):
        knee = result.pick()
        ends = zip(result.objectives.items(), result.fun.min(axis=0), result.fun.max(axis=0), strict=True)
        ranges = ", ".join(f"{_cut(name)} ({sense}) {low:.4g} to {high:.4g}" for (name, sense), low, high in ends)
        rows = [("front", f"{len(result.fun):,} {'points' if len(result.fun) > 1 else 'point'}, with {ranges}")]
        rows.append(
            (f"fun[{knee}]", f"{_short(dict(zip(result.objectives, result.fun[knee], strict=True)))}, the knee")
        )
        rows += _point_rows(f"x[{knee}]", result.x[knee], spread)
    else:
        rows = [("front", "no point")]
    return [
        *rows,
        ("success", str(result.success)),
        ("message", result.message),
        ("nfev", f"{result.nfev:,}"),
        ("algo", result.algo),
        ("seed", str(result.seed)),
    ]


def _point_rows(field: str, x: object, spread: bool) -> list[tuple[str, str]]:
    if not (spread and isinstance(x, Mapping)):
        return [(field, _short(x))]
    rows = [(f"{field}[{_short(name)}]", _short(value)) for name, value in list(x.items())[:MOST_ROWS]]
    if len(x) > MOST_ROWS:
        rows.append(("...", f"and {len(x) - MOST_ROWS:,} more"))
    return rows


def _short(value: object, depth: int = 0) -> str:
    """A point or a part of it. A long list or dict has its middle left out."""
    if isinstance(value, np.generic | np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, Mapping) and depth < 2:
        return _joined("{}", list(value.items()), lambda item: f"{_short(item[0])}: {_short(item[1], depth + 1)}")
    if isinstance(value, list | np.ndarray) and depth < 2:
        return _joined("[]", value, lambda item: _short(item, depth + 1))
    return _cut(repr(value))


def _joined(brackets: str, items: Sequence[Item] | np.ndarray, written: Callable[[Item], str]) -> str:
    if len(items) <= _MOST_ITEMS:
        return brackets[0] + ", ".join(map(written, items)) + brackets[1]
    texts = [*map(written, items[: _MOST_ITEMS - 3]), "...", written(items[-1])]
    return f"{brackets[0]}{', '.join(texts)}{brackets[1]} ({len(items):,} in all)"


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_LETTERS else f"{text[: _MOST_LETTERS - 3]}..."
