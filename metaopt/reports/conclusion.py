"""What may be concluded from the standings, and what the reader must be warned of."""

import numpy as np

from metaopt.reports.standings import BETTER, MIXED, TIE, UNCLEAR, WORSE, Standings, seen_by
from metaopt.reports.words import capital, counted, listed, number, p_value
from metaopt.stats.ranks import ALPHA


def conclude(standings: Standings, confirmed: Standings | None = None) -> str:
    """A few sentences. Where fresh seeds have `confirmed` a sweep, the verdict on its winner rests on those."""
    design, order = standings.design, standings.order
    if standings.runs["failed"].all():
        return f"Every {design.run.noun} failed, so nothing can be concluded."
    if len(order) == 1:
        if standings.cells["competitor"].nunique() > 1:
            return f"No two {design.competitor.noun}s met on the same {design.case.noun}, so they cannot be ranked."
        return f"Only {order.index[0]} took part, so there is nothing to compare it with."
    sentences = [_leaders(standings)]
    leader = order.index[0]
    if confirmed is not None and leader in confirmed.order.index:
        sentences += _confirmation(standings, confirmed, leader)
    else:
        sentences += [_friedman(standings), _verdict(standings, leader), _reach(standings)]
        if standings.results.varied:
            sentences.append("The winner of a sweep flatters itself, and this one is not confirmed on fresh seeds.")
    return " ".join(filter(None, sentences))


def _leaders(standings: Standings) -> str:
    design, order, cases = standings.design, standings.order, standings.medians.index
    leaders = list(order.index[order["rank"] == 1])
    field = counted(len(order), design.competitor.noun)
    if len(cases) == 1:
        lead = f"the best median of the {field} on {cases[0]}, {_median(standings, leaders[0])}"
    else:
        mean_rank = order["mean_rank"].iloc[0]
        lead = f"the best mean rank, {mean_rank:.2f}, of {field} on {counted(len(cases), design.case.noun)}"
    return f"{leaders[0]} has {lead}." if len(leaders) == 1 else f"It is a tie: {listed(leaders)} share {lead}."


def _median(standings: Standings, name: str) -> str:
    cells = standings.cells
    cell = cells[(cells["competitor"] == name) & (cells["case"] == standings.medians.index[0])].iloc[0]
    return number(cell["sign"] * cell["median"], 6)


def _friedman(standings: Standings) -> str:
    if standings.friedman is None:
        return ""
    p = standings.friedman.p
    finding = "finds that the ranks differ" if p < ALPHA else "finds no difference in rank"
    return f"Friedman's test {finding} (p {p_value(p) if p < 1e-4 else '= ' + p_value(p)})."


def _verdict(standings: Standings, name: str, opening: str = "") -> str:
    """How one competitor stands against the others."""
    design, cases = standings.design, len(standings.medians)
    tests = seen_by(name, standings.overall)
    if not standings.generalises and not (tests["verdict"] == TIE).all():
        if not standings.tests_runs:
            return ""
        if standings.runs_needed > standings.usual_runs and not tests["verdict"].isin([BETTER, WORSE]).any():
            have = counted(standings.usual_runs, design.run.noun)
            return (
                f"With {have} each there are too few {design.run.noun}s to show any difference: "
                f"it takes at least {standings.runs_needed}."
            )
    phrases = {
        BETTER: "is significantly better than {}",
        WORSE: "is significantly worse than {}",
        MIXED: f"wins on some {design.case.noun}s and loses on others against {{}}",
        TIE: "ties with {}",
        UNCLEAR: "cannot be told apart from {}",
    }
    against = tests.groupby("verdict")["second"].agg(list)
    parts = [phrase.format(listed(against[verdict])) for verdict, phrase in phrases.items() if verdict in against]
    if not opening and cases > 1:
        opening = f"across {design.case.noun}s, " if standings.generalises else f"on these {design.case.noun}s, "
    if len(standings.tested) < len(standings.order):
        opening += f"among the best {len(standings.tested)}, "
    return f"{capital(opening)}{name} {'; it '.join(parts)}."


def _reach(standings: Standings) -> str:
    if standings.generalises:
        return ""
    noun, count = standings.design.case.noun, len(standings.blocks)
    have = counted(count, f"distinct {noun}" if count < len(standings.medians) else noun)
    return (
        f"With {have} there are too few to say which is better on other {noun}s: "
        f"it takes at least {standings.cases_needed}."
    )


def _confirmation(standings: Standings, confirmed: Standings, leader: str) -> list[str]:
    sentences = []
    if list(confirmed.medians.index) == list(standings.medians.index) and len(confirmed.medians) == 1:
        sentences.append(f"On fresh seeds its median is {_median(confirmed, leader)}: quote this figure.")
    if len(confirmed.order) > 1:
        sentences.append(_verdict(confirmed, leader, "on the fresh seeds, "))
    else:
        sentences.append("It was rerun alone, so the fresh seeds do not show that it beats the others.")
    noun = standings.design.case.noun
    return [*sentences, f"This holds for the {noun if len(confirmed.medians) == 1 else noun + 's'} it was tuned on."]


def caveats(standings: Standings) -> list[str]:
    """What limits the comparison."""
    design, cells, runs = standings.design, standings.cells, standings.runs
    run, case, competitor = design.run.noun, design.case.noun, design.competitor.noun
    notes = list(standings.results.notes)
    if failed := int(runs["failed"].sum()):
        notes.append(f"{failed:,} of {counted(len(runs), run)} failed or found nothing feasible, and rank last.")
    if unshared := [name for name in standings.cases if name not in standings.medians.index]:
        notes.append(f"The ranking leaves out {listed(unshared)}, where not every {competitor} has a {run}.")
    if absent := [name for name in cells["competitor"].unique() if name not in standings.order.index]:
        notes.append(f"The ranking leaves out {listed(absent)}, for want of {run}s on the same {case}s as the rest.")
    counts = cells.groupby("case")["runs"]
    if (counts.min() < counts.max()).any():
        notes.append(f"The numbers of {run}s are unequal: from {cells['runs'].min():,} to {cells['runs'].max():,}.")
    if len(standings.blocks) < len(standings.medians) and len(standings.order) > 1:
        notes.append(
            f"Instances and sizes of one {case} are not independent, so tests across {case}s count "
            f"the {len(standings.medians):,} as {len(standings.blocks):,}."
        )
    if beyond := list(runs.loc[runs["gap"] < -runs["floor"] - 1e-9 * np.abs(runs["optimum"]), "case"].unique()):
        notes.append(f"Some {run}s on {listed(beyond)} are better than the stated optimum, so that is not the optimum.")
    return notes
