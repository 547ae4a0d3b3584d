"""A run's answer, before it is put in the user's terms. It begins as the incumbent, and phases amend it."""

from dataclasses import dataclass, field

from metaopt.core.arrays import Floats


@dataclass(eq=False)
class Answer:
    point: Floats
    record: Floats
    cost: float
    value: float  # signed so that lower is better
    violation: float
    front: tuple[Floats, Floats] | None = None  # points and records, in place of the archive's
    remarks: list[str] = field(default_factory=list)  # for the result's message
    last_remarks: list[str] = field(default_factory=list)  # those that hold only if the run goes no further
    fields: dict[str, object] = field(default_factory=dict)  # further fields of the `Result`
