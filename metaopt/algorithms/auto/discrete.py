"""`auto` on spaces with permutations, bits or choices, or with only whole numbers.

A short run opens as `short.py` says. Where nothing has an order, or there is a permutation, a subset or
weights with a limit, guided annealing does the rest, or under noise a genetic algorithm.
Otherwise L-SHADE finds a region, and annealing and BFGS refine its
best point. The methods for continuous spaces join in if the run is long.
"""

from dataclasses import replace

from metaopt.algorithms.auto import constrained, methods
from metaopt.algorithms.auto.guided import GuidedAnnealing
from metaopt.algorithms.auto.rule import Method, Portfolio
from metaopt.algorithms.ga import Genetic
from metaopt.algorithms.lshade import LShade
from metaopt.algorithms.operators.genes import make_genes
from metaopt.core.algorithm import SearchTask, Stage
from metaopt.core.arrays import Bools
from metaopt.core.spaces.space import Space

SHORT_RUN = 75  # evaluations for each coordinate
LONG_RUN = 300
MOST_CHAINS = 9  # for a portfolio
EVALS_PER_SWAP = 4  # of such a chain, for each way to replace one holding
_ANNEALING = GuidedAnnealing(acceptance=0.07, final_acceptance=0.001)
_COLD_ANNEALING = GuidedAnnealing(acceptance=0.02, final_acceptance=0.005)
# Constraints close most ways out of a valley, so more of the others must be taken.
_WARM_ANNEALING = GuidedAnnealing(acceptance=0.12, final_acceptance=0.0015)


def takes(task: SearchTask) -> bool:
    """Whether these methods are the ones for a problem. Reals with constraints or residuals go by their slopes."""
    space = task.space
    if space.discrete or has_selection(space):
        return True
    return space.has_steps and bool(_unordered(space).any()) and not constrained.takes(task)


def has_selection(space: Space) -> bool:
    """Whether a variable selects or orders items, which only annealing's moves and its model do justice to."""
    return bool(len(space.permutations) or len(space.subsets) or space.has_sparse_weights)


def _unordered(space: Space) -> Bools:
    return space.choice | (space.steps == 0.5)


def _combinatorial(task: SearchTask) -> bool:
    return has_selection(task.space) or bool(_unordered(task.space).all())


def is_short(task: SearchTask) -> bool:
    """Whether Bayesian optimisation should open the run. Annealing has the better model of constraints on bits."""
    is_affordable = task.max_evals <= min(max(SHORT_RUN * task.dim, 400), 2500)
    return is_affordable and not (task.constrained and _combinatorial(task))


def _evolution(task: SearchTask, portfolio: Portfolio) -> Stage:
    evals = min(task.budget * 3 // 5, 700 * task.dim)
    wanted = min(10 * task.dim, evals // 20)
    pop = max(task.affordable(wanted, evals_each=1), 10)
    return Stage(LShade(pop=task.whole_batches(pop)), evals=evals)


def _evolution_opens(task: SearchTask, portfolio: Portfolio) -> bool:
    return not _combinatorial(task)


def _breeding(task: SearchTask, portfolio: Portfolio) -> Stage:
    pop = max(task.affordable(500, evals_each=80), 10)
    return Stage(Genetic(pop=task.whole_batches(pop)), evals=task.budget)


def _breeding_fits(task: SearchTask, portfolio: Portfolio) -> bool:
    """Whether a genetic algorithm is needed. A population averages noise, where one lucky value traps annealing."""
    return task.noisy and _combinatorial(task)


def _annealing(task: SearchTask, portfolio: Portfolio) -> Stage:
    """Go on with the run's one annealing chain, from the incumbent if another method has run in between."""
    if _is_portfolio(task):
        return _short_chain(task, portfolio)
    evals = 18 * task.dim
    if _combinatorial(task):
        evals = task.budget - (0 if task.space.discrete else task.budget // 10)
    annealing = _WARM_ANNEALING if task.constrained else _ANNEALING
    state = portfolio["annealing"].state
    if state is None:
        if task.spent:
            state = annealing.begin(task, task.best_point, task.best_cost, task.best_outputs)
    elif portfolio.running == "annealing":
        annealing.reheat(state)
    else:
        annealing.move_to(state, task, task.best_point, task.best_cost, task.best_outputs)
    return Stage(annealing, state, evals)


def _is_portfolio(task: SearchTask) -> bool:
    """Whether the whole space is one array of weights with a limit."""
    return task.space.has_sparse_weights and task.space.simplices[0, :2].tolist() == [0, task.dim]


def _short_chain(task: SearchTask, portfolio: Portfolio) -> Stage:
    """One of several independent chains, since holdings that hedge each other cannot be replaced one at a time.

    The first chain and the last begin at the incumbent.
    """
    held = int(task.space.simplices[0, 2])
    evals = max(EVALS_PER_SWAP * held * (task.dim - held), task.max_evals // MOST_CHAINS)
    state = None
    if task.spent and (not portfolio["annealing"].runs or task.budget < 1.5 * evals):
        state = _COLD_ANNEALING.begin(task, task.best_point, task.best_cost, task.best_outputs)
    return Stage(_COLD_ANNEALING, state, min(evals, task.budget - task.budget // 10))


def _polish(task: SearchTask, portfolio: Portfolio) -> Stage:
    """BFGS from the incumbent. The more of the coordinates are real, the more of the budget it may take."""
    share = len(make_genes(task.space).reals) / task.dim
    evals = max(int(share**2 * task.budget), min(20 * task.dim, task.max_evals // 15))
    return replace(methods.polish(task, portfolio), evals=evals)


def _unpolished(task: SearchTask, portfolio: Portfolio) -> bool:
    return not task.space.discrete and portfolio.running == "annealing" and not task.constrained


_METHODS = (
    Method("evolution", _evolution, _evolution_opens, needs=40, once="run"),
    Method("breeding", _breeding, _breeding_fits, needs=10),
    Method("annealing", _annealing),
    Method("mixed polish", _polish, _unpolished, once="incumbent", local=True),
)


def with_discrete_methods(continuous: dict[str, Method]) -> dict[str, Method]:
    """Our methods, followed by those of a table for continuous spaces."""

    def joining(method: Method) -> Method:
        def applies(task: SearchTask, portfolio: Portfolio) -> bool:
            joins = not _combinatorial(task) and task.max_evals > LONG_RUN * task.dim
            return joins and method.applies(task, portfolio)

        return replace(method, applies=applies)

    return {method.name: method for method in (*_METHODS, *map(joining, continuous.values()))}
