"""What `bench` and `sweep` run when they are told nothing. Plugins supply it."""

from collections.abc import Sequence
from dataclasses import dataclass

from metaopt.core import registry
from metaopt.core.errors import InputError

SUITES = "metaopt.suites"


@dataclass(frozen=True)
class Suite:
    """Specs to compare by default. Register one in the entry-point group `metaopt.suites`."""

    algos: Sequence[str] = ()
    problems: Sequence[str] = ()


def default_specs(kind: str) -> list[str]:
    """The `algos` or the `problems` of all installed suites."""
    specs = [spec for name in registry.registered(SUITES) for spec in getattr(registry.load(SUITES, name), kind)]
    if not specs:
        raise InputError(f"name the {kind} to run: no installed plugin supplies a default")
    return specs
