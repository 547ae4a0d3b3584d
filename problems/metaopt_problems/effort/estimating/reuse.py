"""COCOMO II's reuse model: how much new code some existing code is worth (Model Definition Manual 2.1)."""

from metaopt.core.parameters import Plugin, param


class Reuse(Plugin):
    """How much work existing code needs. The manual gives no usual values for the three shares, so those are ours."""

    design_changed: float = param(20.0, "percentage of modified code's design that changes (DM)", low=0, high=100)
    code_changed: float = param(30.0, "percentage of modified code's lines that change (CM)", low=0, high=100)
    retested: float = param(
        40.0, "integration and testing of existing code, as a percentage of new code's (IM)", low=0, high=300
    )
    understanding: float = param(30.0, "10 if modified code is very clear, to 50 if obscure (SU)", low=0, high=50)
    unfamiliarity: float = param(0.4, "0 if the team knows that code, to 1 if not at all (UNFM)", low=0, high=1)
    assessment: float = param(0.0, "0 to 8, for finding and documenting existing code (AA)", low=0, high=8)

    @property
    def reused(self) -> float:
        """The worth of a line that is used as it is."""
        return (self.assessment + 0.3 * self.retested) / 100

    @property
    def modified(self) -> float:
        """The worth of a line in a part that is changed."""
        adaptation = 0.4 * self.design_changed + 0.3 * self.code_changed + 0.3 * self.retested
        learning = 0.0
        if self.design_changed or self.code_changed:
            learning = self.understanding * self.unfamiliarity * min(adaptation / 50, 1.0)
        return (self.assessment + adaptation + learning) / 100
