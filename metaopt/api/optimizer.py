"""Ask and tell: a run whose points the caller evaluates."""

import sys
import threading
from collections.abc import Iterator, Mapping, Sequence, Sized
from copy import copy
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from metaopt.api.campaign import Campaign
from metaopt.api.keywords import OF_OPTIMIZER, read_keywords, refuse_unknown, takes
from metaopt.api.solve import begin
from metaopt.core.algorithm import Algorithm
from metaopt.core.arrays import Floats
from metaopt.core.parameters import Parameter
from metaopt.core.problem import told
from metaopt.core.result import Result
from metaopt.core.spaces.forms import Form, Named
from metaopt.engine.outcome import warn_if_unbounded
from metaopt.engine.run import Run
from metaopt.errors import InputError
from metaopt.evaluation.calls import told_records

if TYPE_CHECKING:
    from pandas import DataFrame

_COUNT = Parameter("the number of points to ask for", int, False, 1, low=0)


class Optimizer:
    """A run whose points you evaluate. It can be pickled at any step, and goes on as if it had not been.

    This is a whole run::

        optimizer = Optimizer(bounds, algo="cmaes", max_evals=10_000, seed=1)
        while not optimizer.done:
            optimizer.tell([fun(x) for x in optimizer.ask()])

    Several threads may share one. With a `log`, so may several processes, and people who fill in its values.
    """

    @takes(OF_OPTIMIZER)
    def __init__(self, bounds: object = None, algo: str | Algorithm = "auto", **keywords: Any) -> None:
        """Begin a run, or go on from its log.

        Args:
            bounds: As in `minimize`.
            algo: As in `minimize`.
            {keywords}
        """
        refuse_unknown("Optimizer", keywords, OF_OPTIMIZER)
        problem, options = read_keywords(told, bounds, keywords)
        has_seed = options.seed is not None
        run = begin(problem, algo, options)
        self.max_evals = run.budget.total
        self._lock = threading.RLock()
        self._campaign = Campaign(run)
        if options.log is not None:
            from metaopt.api.logged_campaign import LoggedCampaign

            self._campaign = LoggedCampaign(run, has_seed)

    def __getstate__(self) -> dict[str, object]:
        with self._lock:
            campaign = copy(self._campaign)
            stored = vars(campaign).pop("run").__getstate__()  # now, while no other thread changes it
            return vars(self) | {"_campaign": campaign, "_lock": None, "run": stored}

    def __setstate__(self, state: dict[str, Any]) -> None:
        run = Run.__new__(Run)
        run.__setstate__(state.pop("run"))
        vars(self).update(state, _lock=threading.RLock())
        self._campaign.take_up(run)

    @property
    def run(self) -> Run:
        """The engine's run, with all that the log holds by now."""
        with self._lock:
            self._campaign.refresh()
            return self._campaign.run

    @property
    def seed(self) -> int:
        """The seed that was given, drawn or read from the log."""
        return self._campaign.run.options.seed

    @property
    def done(self) -> bool:
        """Whether the run has ended. A point that is still pending keeps it from spending its budget."""
        with self._lock:
            self._campaign.refresh()
            return self._campaign.run.done

    @property
    def nfev(self) -> int:
        """How many values have been told."""
        with self._lock:
            return self.run.nfev

    @property
    def result(self) -> Result:
        """The result so far, which may be read at any step."""
        with self._lock:
            return self.run.result

    @property
    def pending(self) -> Any:
        """The points that were handed out and not yet told, also by an earlier process, in the form of `ask`."""
        with self._lock:
            ids = self.pending_ids
            return self._in_form(self._campaign.points_of(ids))

    @property
    def pending_ids(self) -> list[int]:
        """The id of each of the `pending` points, as in the log."""
        with self._lock:
            self._campaign.refresh()
            return list(self._campaign.pending_ids())

    def ask(self, n: int | None = None) -> Any:
        """Points to evaluate: an array with a row for each, or for named variables a list of dicts.

        Args:
            n: Give this many that were not handed out before, while the budget lasts. There may be fewer near the end,
                since the evaluations that judge the answer wait for the rest. An algorithm other than `auto` gives
                only the rest of its generation. Without `n` you get all the points that wait for a value, in whole
                batches, and the same ones again until you tell them.
        """
        count = None if n is None else _COUNT.convert(n)
        campaign = self._campaign
        with self._lock, campaign.changing():
            run = campaign.run
            if not run.wait_for_points():
                raise InputError(f"there is nothing more to ask: {run.result.message}")
            earlier = campaign.pending_ids() if count is None else ()
            if count is None:
                count = run.pending.unhanded()
                count += -(count + len(earlier)) % (run.options.batch or 1)
            _, rows = campaign.hand_out(count)
            if len(earlier):
                rows = np.vstack([campaign.points_of(earlier), rows.reshape(-1, run.problem.dim)])
        return self._in_form(rows)

    def tell(self, values: object, points: object = None, *, ids: Sequence[int | None] | None = None) -> None:
        """Give the values of points, with NaN for one that failed.

        Args:
            values: What the objective returned for each point. Or a DataFrame with the columns of the log, whose `id`
                says which point a row is. A row with an empty id is new, and one with an empty value stays pending,
                unless its `status` is "failed". A variable without a column is as it was asked, and further columns
                are kept.
            points: The points as they were really set, in any order, or a DataFrame of them. Without ids, each takes
                the place of the nearest pending point. Any that are left over count toward the budget, unless they
                repeat a point and its value, and the best of them join the algorithm's next start. By default, all the
                pending points, in their order.
            ids: For each of a list of `points`, its id among the `pending_ids`, or None if it is a new one.

        A number that was set past its bound by up to 5% of the range is logged as it was set, and counts as lying on
        the bound. One that is further out is refused.
        """
        values = _listed(values)
        campaign = self._campaign
        with self._lock:
            with campaign.changing():
                if ids is not None:
                    self._tell_by_id(values, _listed(points), ids)
                elif points is None:
                    self._tell_values(values)
                else:
                    self._tell_points(values, _listed(points))
            run = campaign.run
            if run.state.started:
                run.proceed()
            if run.done:
                warn_if_unbounded(run.problem, run.workspace.archive.best)

    def _tell_values(self, values: object) -> None:
        """Tell the values of all the pending points, or a DataFrame that says which points its rows are."""
        campaign = self._campaign
        if _is_frame(values):
            from metaopt.api.told_frame import ToldFrame

            frame = ToldFrame(values, campaign)
            if frame.names_points:
                return frame.tell()
        ids = campaign.pending_ids()
        if not ids:
            raise InputError("tell needs the values of points from ask: call ask first")
        campaign.tell_all(ids, told_records(campaign.run.problem.returns, values, len(ids)))

    def _tell_points(self, values: object, points: Any) -> None:
        campaign = self._campaign
        problem = campaign.run.problem
        form = problem.space.form
        if isinstance(points, Mapping) and _has_further_keys([points], form):
            values = values if _is_batch_of_one(values) else [values]
            points = [points]
        if _has_further_keys(points, form):
            from pandas import DataFrame

            points = DataFrame(list(points), dtype=object)
        if _is_frame(points):
            from metaopt.api.told_frame import ToldFrame

            ToldFrame(points, campaign).tell(values)
        elif not isinstance(points, Sized) or len(points):
            rows = form.encode(points, "points")
            if form.is_one(points) and not _is_batch_of_one(values):
                values = [values]
            campaign.tell(None, rows, told_records(problem.returns, values, len(rows)))

    def _tell_by_id(self, values: object, points: object, ids: Sequence[int | None]) -> None:
        if not len(ids):
            return
        problem = self._campaign.run.problem
        rows = None if points is None else problem.space.form.encode(points, "points")
        if rows is None or len(rows) != len(ids):
            raise InputError(f"with {len(ids)} ids, points must be a list of as many points")
        self._campaign.tell(ids, rows, told_records(problem.returns, values, len(ids)))

    def _in_form(self, rows: Floats) -> Any:
        problem = self._campaign.run.problem
        return problem.space.form.several(rows if len(rows) else rows.reshape(0, problem.dim))


def _listed(given: object) -> object:
    """A list in the place of an iterator, which can be read only once."""
    return list(given) if isinstance(given, Iterator) else given


def _is_batch_of_one(values: object) -> bool:
    return isinstance(values, list | tuple | np.ndarray) and len(values) == 1


def _has_further_keys(points: object, form: Form) -> bool:
    """Whether these are the rows of a table as dicts, with more columns than the variables."""
    if not isinstance(form, Named) or not isinstance(points, list | tuple) or not points:
        return False
    return all(isinstance(point, Mapping) and point.keys() > form.variables.keys() for point in points)


def _is_frame(given: object) -> "TypeGuard[DataFrame]":
    """Whether it is a DataFrame. This does not import pandas, since whoever has one has done so."""
    return "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].DataFrame)
