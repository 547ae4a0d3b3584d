"""Algorithms that run one after the other, as `de+sqp` asks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from metaopt.core.algorithm import Algorithm
from metaopt.core.parameters import Parameter
from metaopt.core.spec import parse_spec
from metaopt.errors import InputError, unknown


class Place(NamedTuple):
    """Where a parameter of an `InTurn` belongs: to which turn, and under which name there."""

    turn: int
    name: str


class InTurn(Algorithm):
    """Algorithms that run in turn, each with an equal share of the budget and from the best points so far.

    Its parameters are those of its parts. `de.pop` says whose is meant, which is needed only if several have a `pop`.
    """

    parts: tuple[Algorithm, ...]

    def __post_init__(self) -> None:
        if not self.solves:
            kinds = "; ".join(f"{part.spec} minimises {' or '.join(part.solves)}" for part in self.parts)
            raise InputError(f"no problem suits all of {self.spec}: {kinds}")

    @property
    def turns(self) -> tuple[Algorithm, ...]:
        return self.parts

    @property
    def spec(self) -> str:
        return "+".join(part.spec for part in self.parts)

    @property
    def solves(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(kind for kind in self.parts[0].solves if all(kind in part.solves for part in self.parts))

    @property
    def meets_equalities(self) -> bool:  # type: ignore[override]
        return any(part.meets_equalities for part in self.parts)

    @property
    def detects_noise(self) -> bool:  # type: ignore[override]
        return any(part.detects_noise for part in self.parts)

    @property
    def declared(self) -> dict[str, Parameter]:
        return {key: replace(self.parts[turn].declared[name], name=key) for key, (turn, name) in self.places().items()}

    @property
    def settings(self) -> dict[str, Any]:
        return {key: getattr(self.parts[turn], name) for key, (turn, name) in self.places().items()}

    def changing(self, settings: Mapping[str, Any]) -> "InTurn":
        changes = zip(self.parts, self.by_turn(settings), strict=True)
        return InTurn(parts=tuple(part.changing(values) for part, values in changes))

    def by_turn(self, settings: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Sort settings into those of each part, under that part's own names."""
        places = self.places()
        sorted_settings: list[dict[str, Any]] = [{} for _ in self.parts]
        for written, value in settings.items():
            key = self.key_of(written)
            if key is None:
                raise unknown(f"{self.spec} parameter", written, places)
            turn, name = places[key]
            sorted_settings[turn][name] = value
        return sorted_settings

    def key_of(self, written: str) -> str | None:
        """The key in `settings` that `pop` or `de.pop` means. None if there is no such parameter."""
        owner, _, name = written.rpartition(".")
        owners = self.owners()
        keys = [
            key
            for key, place in self.places().items()
            if place.name == name and owner in ("", owners[place.turn], owners[place.turn].partition("#")[0])
        ]
        if len(keys) > 1:
            raise InputError(f"several algorithms in {self.spec} have {name}: write {' or '.join(keys)}")
        return keys[0] if keys else None

    def places(self) -> dict[str, Place]:
        """Every parameter, by its own name if only one part has that, and otherwise as `de.pop`."""
        places = [Place(turn, name) for turn, part in enumerate(self.parts) for name in part.declared]
        names = [place.name for place in places]
        owners = self.owners()
        return {
            place.name if names.count(place.name) == 1 else f"{owners[place.turn]}.{place.name}": place
            for place in places
        }

    def owners(self) -> list[str]:
        """A word for each part: its `short_name`. Namesakes are `de#1` and `de#2`."""
        names = [short_name(part) for part in self.parts]
        return [
            name if names.count(name) == 1 else f"{name}#{names[: turn + 1].count(name)}"
            for turn, name in enumerate(names)
        ]


def short_name(algorithm: Algorithm) -> str:
    """An algorithm's name without its settings, in lower case. Of `mine.py:Mine` it is the class alone."""
    return parse_spec(algorithm.spec)[0].rpartition(":")[2].lower()
