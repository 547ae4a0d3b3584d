"""What may be concluded from an experiment, and the caveats that limit it."""

import numpy as np

from metaopt.analysis.effects import Effects
from metaopt.analysis.ranking import Ranking, setting_to_use
from metaopt.analysis.significance import (
    AHEAD,
    BEHIND,
    BETTER,
    FASTER,
    MIXED,
    SLOWER,
    TIE,
    UNCLEAR,
    WORSE,
    Significance,
    seen_by,
)
from metaopt.analysis.statistics import ALPHA
from metaopt.reports.words import capital, counted, digits_to_distinguish, listed, number, p_is

_SAME_BUDGET = 0.95  # many libraries finish their last generation, and so overshoot a little
_SLIGHT = 0.001
_NAMED = 6  # of more competitors, only the number is given


def conclude(stats: Significance, confirmed: Significance | None = None, effects: Effects | None = None) -> str:
    """The conclusion in a few sentences. A sweep's verdict rests on its fresh seeds, if it has been `confirmed`."""
    design = stats.design
    order = stats.order
    if stats.runs["failed"].all():
        return f"Every {design.run.noun} failed, so nothing can be concluded."
    if len(order) == 1:
        return " ".join(filter(None, [_alone(stats), _parameters(effects)]))
    if not np.isfinite(stats.medians).any(axis=None):
        return f"Too many {design.run.noun}s of each {design.competitor.noun} failed, so they cannot be ranked."
    leader = order.index[0]
    sentences = [_budgets(stats), _leaders(stats), _solved(stats)]
    if failed := order.loc[leader, "failed"]:
        sentences.append(f"But {leader} failed in {failed:,} of {counted(order.loc[leader, 'runs'], design.run.noun)}.")
    if confirmed is not None and leader in confirmed.order.index:
        sentences += _confirmation(stats, confirmed, leader)
    else:
        judged = stats.control or leader
        sentences += [_friedman(stats), _control(stats), _verdict(stats, judged), _slight(stats, judged), _reach(stats)]
        if stats.results.is_sweep:
            sentences.append("The winner of a sweep flatters itself, and this one is not confirmed on fresh seeds.")
    return " ".join(filter(None, [*sentences, _parameters(effects)]))


def _solved(ranked: Ranking) -> str:
    """A sentence on the cases where several reach the same best value, so that the last digits decide nothing."""
    solved = ranked.solved
    design = ranked.design
    if solved.empty:
        return ""
    cells = ranked.cells[ranked.cells["case"].isin(solved.index)]
    goal = "the optimum" if cells["optimum"].notna().all() else "the best value found"
    timed = cells["needed"].notna().groupby(cells["case"]).all()
    tie_break = ""
    if timed.all():
        tie_break = ", so they are ranked by the evaluations needed"
    elif timed.any():
        tie_break = ", so they are ranked by the evaluations needed where those are known"
    always = [name for name in ranked.order.index if solved[name].all()]
    if len(solved) < len(ranked.medians) or len(always) < 2:
        where = f"{len(solved):,} of the {counted(len(ranked.medians), design.case.noun)}"
        return f"On {where}, several {design.competitor.noun}s reach {goal}: all of these solve it{tie_break}."
    who = counted(len(always), design.competitor.noun) if len(always) > _NAMED else listed(always)
    where = f" on every {design.case.noun}" if len(solved) > 1 else f" to within {number(cells['floor'].iloc[0], 1)}"
    return f"{who} reach {goal}{where}: all of these solve it{tie_break}."


def _control(stats: Significance) -> str:
    if not stats.control:
        return ""
    verdicts = stats.within["verdict"]
    case = stats.design.case.noun
    won = (verdicts == BETTER).sum()
    lost = (verdicts == WORSE).sum()
    if not stats.runs_suffice:
        return f"The control is {stats.control}."
    return (
        f"Of its {counted(len(verdicts), 'comparison')} with a rival on one {case}, "
        f"the control {stats.control} wins {won:,} and loses {lost:,} significantly."
    )


def _parameters(effects: Effects | None) -> str:
    """Sentences on which of a sweep's parameters matter."""
    if effects is None or not effects.factors:
        return ""
    shown = [f"{factor.varied.column} ({effects.shares[factor]:.0%})" for factor in effects.shown]
    others = [factor.varied.column for factor in effects.factors if factor not in effects.shown]
    which = "parameter that matters is" if len(shown) == 1 else "parameters that matter are"
    sentences = []
    if shown:
        sentences.append(f"By the share of the variance explained, the {which} {listed(shown)}.")
    if others:
        sentences.append(f"No effect of {listed(others, 'or')} is shown.")
    return " ".join(sentences)


def _alone(ranked: Ranking) -> str:
    """What is said where only one competitor can be ranked."""
    design = ranked.design
    name = ranked.order.index[0]
    if ranked.cells["competitor"].nunique() > 1:
        return f"No two {design.competitor.noun}s met on the same {design.case.noun}, so they cannot be ranked."
    text = f"Only {name} took part, so there is nothing to compare it with."
    if len(ranked.cases) == 1:
        text += f" Its {ranked.average} {design.score.noun} is {_median(ranked, name)}."
    return text


def _budgets(ranked: Ranking) -> str:
    """A warning if the competitors did not have the same budget."""
    cells = ranked.cells[ranked.cells["case"].isin(ranked.medians.index)]
    share = cells["budget"] / cells.groupby("case")["budget"].transform("max")
    if not share.min() < _SAME_BUDGET:
        return ""
    least = cells.loc[share.idxmin()]
    most = cells.loc[cells.loc[cells["case"] == least["case"], "budget"].idxmax()]
    return (
        f"The budgets differ, so this is not a fair comparison: on {least['case']}, {most['competitor']} spent up to "
        f"{most['budget']:,.0f} evaluations and {least['competitor']} at most {least['budget']:,.0f}."
    )


def _leaders(ranked: Ranking) -> str:
    design = ranked.design
    order = ranked.order
    cases = ranked.medians.index
    leaders = list(order.index[order["rank"] == 1])
    field = counted(len(order), design.competitor.noun)
    if len(cases) == 1:
        score = f"{design.score.noun} {_median(ranked, leaders[0])}"
        lead = f"the best {ranked.average} of {field} on {cases[0]}: {score}"
        if needed := _needed(ranked, leaders[0]):
            lead = f"the best result of {field} on {cases[0]}: {score}{needed}"
    else:
        mean_rank = order["mean_rank"].iloc[0]
        lead = f"the best mean rank, {mean_rank:.2f}, of {field} on {counted(len(cases), design.case.noun)}"
    return f"{leaders[0]} has {lead}." if len(leaders) == 1 else f"It is a tie: {listed(leaders)} share {lead}."


def _median(ranked: Ranking, name: str) -> str:
    cell = ranked.cells.set_index(["case", "competitor"]).loc[ranked.medians.index[0], name]
    return number(cell["sign"] * cell[ranked.average], digits_to_distinguish(ranked.medians.iloc[0].dropna()))


def _needed(ranked: Ranking, name: str) -> str:
    """What to add to a median on one case, if the evaluations needed decided the ranking."""
    needed = ranked.shared("needed")[name].iloc[0]
    return f" after a median of {needed:,.0f} evaluations" if len(ranked.solved) and needed < np.inf else ""


def _friedman(stats: Significance) -> str:
    if stats.friedman is None or not stats.generalises:
        return ""
    finding = "finds that the ranks differ" if stats.friedman.p < ALPHA else "finds no difference in rank"
    return f"Friedman's test {finding} ({p_is(stats.friedman.p)})."


def _verdict(stats: Significance, name: str, opening: str = "") -> str:
    """A sentence on how one competitor stands against the others."""
    run = stats.design.run.noun
    case = stats.design.case.noun
    verdicts = seen_by(name, stats.overall)["verdict"]
    if not stats.generalises and not verdicts.isin([*AHEAD, *BEHIND, MIXED]).any():
        if not stats.tests_runs:
            return f"The {run}s on one {case} share its rows, so they cannot show that a lead is more than chance."
        if stats.runs_needed > stats.usual_runs:
            have = counted(stats.usual_runs, run)
            needed = stats.runs_needed
            few = f"with {have} each there are too few {run}s to show a difference: it takes at least {needed}."
            return capital(opening + few)
    several = len(stats.medians) > 1
    locally = several and not stats.generalises
    better = "is significantly better than {}"
    worse = "is significantly worse than {}"
    where = ""
    if locally:
        where = f" (on at least one {case})"
        better += f" (on at least one {case}, and worse on none)"
        worse += f" (on at least one {case}, and better on none)"
    phrases = {
        BETTER: better,
        WORSE: worse,
        FASTER: "needs significantly fewer evaluations than {}" + where,
        SLOWER: "needs significantly more evaluations than {}" + where,
        MIXED: f"wins on some {case}s and loses on others against {{}}",
        TIE: "ties with {}",
        UNCLEAR: "cannot be told apart from {}",
    }
    against = verdicts.groupby(verdicts).groups
    parts = [phrase.format(listed(list(against[word]))) for word, phrase in phrases.items() if word in against]
    if not opening and several:
        opening = f"on these {case}s, " if locally else f"across {case}s, "
    if len(stats.leaders) < len(stats.order):
        opening += f"among the best {len(stats.leaders)}, "
    return f"{capital(opening)}{name} {'; it '.join(parts)}."


def _slight(stats: Significance, name: str) -> str:
    """A sentence on leads that are significant, as with enough runs any is, but too small to matter."""
    verdicts = seen_by(name, stats.overall)["verdict"]
    medians = stats.medians
    beaten = medians[verdicts.index[verdicts == BETTER]]
    close = beaten.sub(medians[name], axis=0).abs().lt(_SLIGHT * medians[name].abs(), axis=0).all()
    if not close.any() or stats.cells["optimum"].notna().any():
        return ""
    rivals = listed(list(close.index[close]))
    return f"Its lead over {rivals} is slight: the {stats.average}s differ by under {_SLIGHT:.1%}."


def _reach(stats: Significance) -> str:
    """A sentence on why the result may not hold on other cases, if they are too few."""
    if stats.generalises:
        return ""
    noun = stats.design.case.noun
    count = stats.problems.nunique()
    if count == 1:
        return f"This is one {noun}, which says nothing of others."
    have = counted(count, f"distinct {noun}" if count < len(stats.medians) else noun)
    friedman = f", and Friedman's test gives {p_is(stats.friedman.p)}" if stats.friedman else ""
    return (
        f"With {have} there are too few to say which is better on other {noun}s: "
        f"the pairwise tests need at least {stats.cases_needed}{friedman}."
    )


def _confirmation(stats: Significance, confirmed: Significance, leader: str) -> list[str]:
    sentences = []
    winner = setting_to_use(stats, confirmed) or leader
    if winner != leader:
        sentences.append(f"When the best were run again, {winner} came first.")
    if list(confirmed.medians.index) == list(stats.medians.index) and len(confirmed.medians) == 1:
        figure = _median(confirmed, winner) + _needed(confirmed, winner)
        sentences.append(f"The figure to quote is its median on fresh seeds, {figure}.")
    if len(confirmed.order) > 1:
        sentences.append(_verdict(confirmed, winner, "on the fresh seeds, "))
    else:
        sentences.append("It was rerun alone, so the fresh seeds do not show that it beats the others.")
    noun = stats.design.case.noun + ("s" if len(confirmed.medians) > 1 else "")
    return [*sentences, f"It was tuned on the same {noun}, and may do worse on others."]


def caveats(ranked: Ranking) -> list[str]:
    """The notes that a reader needs beside the ranking, such as on failed runs."""
    design = ranked.design
    cells = ranked.cells
    runs = ranked.runs
    run = design.run.noun
    case = design.case.noun
    competitor = design.competitor.noun
    notes = list(ranked.results.notes)
    if failed := int(runs["failed"].sum()):
        whose = listed(list(runs.loc[runs["failed"], "competitor"].value_counts().index))
        notes.append(
            f"{failed:,} of {counted(len(runs), run)} failed or found nothing feasible, and rank last: see {whose}."
        )
    if unshared := [name for name in ranked.cases if name not in ranked.medians.index]:
        notes.append(f"The ranking leaves out {listed(unshared)}, where not every {competitor} has a {run}.")
    if absent := [name for name in cells["competitor"].unique() if name not in ranked.order.index]:
        notes.append(f"The ranking leaves out {listed(absent)}, for want of {run}s on the same {case}s as the rest.")
    counts = cells.groupby("case")["runs"]
    if (counts.min() < counts.max()).any():
        notes.append(f"The numbers of {run}s are unequal: from {cells['runs'].min():,} to {cells['runs'].max():,}.")
    if 1 < ranked.problems.nunique() < len(ranked.medians) and len(ranked.order) > 1:
        notes.append(
            f"Instances and sizes of one {case} are not independent, so tests across {case}s count "
            f"the {len(ranked.medians):,} as {ranked.problems.nunique():,}."
        )
    if inert := ranked.results.inert:
        notes.append(
            f"{listed(inert)} had no effect: runs with the same seed and other values were identical. "
            f"So {'its' if len(inert) == 1 else 'their'} values in the settings mean nothing."
        )
    if derived := [name for name, each in ranked.results.objectives.items() if each.derived]:
        notes.append(
            f"The reference point for {listed(derived)} was taken from these runs, so more runs may change the "
            "hypervolumes. To fix it, give the problem a reference."
        )
    if ranked.results.objectives and (empty := int((runs["cost"] == 0).sum())):
        notes.append(f"{empty:,} of {counted(len(runs), run)} got no point past the reference point, and tie at 0.")
    if timed_out := int(runs["timed_out"].sum()):
        notes.append(
            f"The time limit ended {timed_out:,} of {counted(len(runs), run)} before their budget was spent, "
            "so these results depend on the machine and its load."
        )
    saved_digits = {name: digits for name, (digits, _) in ranked.results.rounding.items()}
    digits = runs["case"].map(saved_digits).fillna(10)
    slack = runs["floor"] + runs["optimum"].abs() * 10.0 ** (1 - digits)
    beyond = runs[runs["gap"] < -slack]
    if len(beyond):
        notes.append(
            f"{capital(run)}s of {listed(list(beyond['competitor'].unique()))} beat the stated optimum of "
            f"{listed(list(beyond['case'].unique()))}: either it is not the optimum, or they solved another {case}."
        )
    leader = ranked.leaders[0]
    if ranked.specs[leader] != leader and not ranked.results.is_sweep:  # a sweep ends with the setting to use
        notes.append(f"{leader} is {ranked.specs[leader]}.")
    return notes
