"""The restarts of `aco` and `haco-ba`: when an archive has stalled, and how large the next one is."""

from metaopt.core.algorithm import Scalars, SearchTask
from metaopt.core.jit import kernel
from metaopt.core.population import Archive

_SETTLED = 1e-12  # relative, so that the objective's units do not matter
_PATIENCE = 20  # evaluations for each member


@kernel
def has_stalled(archive: Archive, now: Scalars, evaluations: int) -> bool:
    """Whether the costs are all equal, or their median has stopped falling. `now` keeps `median` and `idle`."""
    cost = archive.cost
    median = cost[len(cost) // 2]
    now.idle = 0 if median < now.median else now.idle + evaluations
    now.median = median
    return cost[-1] - cost[0] <= _SETTLED * abs(cost[0]) or now.idle > _PATIENCE * len(cost)


def archive_size(task: SearchTask, first: int, evals_per_member: int, least: int) -> int:
    """`first`, doubled at each restart, as far as the budget that is left and memory allow."""
    wanted = min(first << min(task.stage, 20), 200 * task.dim)
    return max(task.affordable(wanted, evals_per_member), least)
