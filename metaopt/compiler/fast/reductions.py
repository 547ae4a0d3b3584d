"""Letting the vectoriser reorder the sums and products that loops build up, and no other arithmetic.

numba's `fastmath` would allow it everywhere, and then `floor(n / 49)` is 0 for 49. So the function is compiled
strictly, and here the steps of each reduction are marked in its LLVM code.
"""

import re
from collections import defaultdict

_FUNCTION = re.compile(r"^define (?s:.*?)^\}", re.MULTILINE)
_NAME = re.compile(r'%(?:"[^"]+"|[\w.$-]+)')
_STEP = re.compile(r" = (fadd|fsub|fmul) double (.+?), ([^,]+)")
_MERGE = re.compile(r" = (?:phi double|select i1) ")


def marked(code: str) -> str:
    """LLVM code in which the steps of reductions may be reordered."""
    return _FUNCTION.sub(lambda function: _Function(function[0]).marked(), code)


class _Function:
    """The lines of a function, with where each value is defined and where it is read."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._name_at: dict[int, str] = {}
        self._line_of: dict[str, int] = {}
        self._readers: dict[str, set[int]] = defaultdict(set)
        for number, line in enumerate(self._lines):
            name, assigns, instruction = line.strip().partition(" = ")
            if assigns:
                self._name_at[number] = name
                self._line_of[name] = number
            for operand in _NAME.findall(instruction if assigns else line):
                self._readers[operand].add(number)

    def marked(self) -> str:
        lines = self._lines.copy()
        totals = [number for number, line in enumerate(lines) if " = phi double " in line]
        for number in {step for total in totals for step in self._steps(total)}:
            lines[number] = lines[number].replace(" double ", " reassoc nsz contract double ", 1)
        return "\n".join(lines)

    def _steps(self, total: int) -> list[int]:
        """The lines that add to, or multiply, the total that a line defines. None unless it is a reduction."""
        chain = self._chain(total)
        names = {self._name_at[number] for number in chain}
        steps = {number: found for number in chain if (found := _STEP.search(self._lines[number]))}
        if len({step[1] == "fmul" for step in steps.values()}) > 1:  # a recurrence
            return []
        for step in steps.values():
            terms = {step[2], step[3]} - names
            if not terms:  # a sum that makes up for its own rounding
                return []
            if self._line_of.get(terms.pop(), 0) < total:  # a clock, as in `t += dt`, which must round as in Python
                return []
        return list(steps)

    def _chain(self, total: int) -> set[int]:
        """The lines through which a total passes on its way round a loop. None if anything else reads it on the way."""
        chain = {total}
        waiting = [total]
        comes_round = False
        while waiting:
            number = waiting.pop()
            readers = self._readers[self._name_at[number]]
            if number != total and total in readers:  # the total after this pass, which anything may read
                comes_round = True
                continue
            for reader in readers - chain:
                if not (_STEP.search(self._lines[reader]) or _MERGE.search(self._lines[reader])):
                    return set()
                chain.add(reader)
                waiting.append(reader)
        return chain if comes_round else set()
