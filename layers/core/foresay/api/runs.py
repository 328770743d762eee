"""Opens a stored run from Python, and gives its scores and its forecasts as plain data."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from foresay.api.app import open_app
from foresay.backtest.records import RunStatus
from foresay.backtest.runners.protocol import current_state
from foresay.backtest.score import current_report, stored_report, summary
from foresay.backtest.spending import spending
from foresay.backtest.store import DamagedRun
from foresay.domain.forecast import MICROS_PER_USD, Forecast
from foresay.domain.question import Case, Result
from foresay.domain.records import to_jsonable
from foresay.domain.times import iso
from foresay.scoring.grading import market_prices
from foresay.scoring.matching import SnapshotIndex
from foresay.scoring.report import Report
from foresay.wiring import App

ROW_COLUMNS = (
    *("id", "event_id", "title", "category", "source", "variant", "as_of", "outcome", "probability"),
    *("price", "result", "status", "reasons", "cause", "contaminated", "model_calls", "cost_usd", "trace_id"),
)
_RESULTS = {Result.YES: 1, Result.NO: 0, Result.VOID: None}


class Run:
    """A stored run, as `foresay.replay` and `foresay.load_run` return it.

    >>> run = foresay.load_run("first")
    >>> run.status, run.scores["market"]["brier"]["arena"]
    ('complete', 0.1568)
    >>> pandas.DataFrame(run.rows())
    """

    def __init__(self, run_id: str, app: App, stack: str | None = None) -> None:
        self.run_id = run_id
        self.stack = stack
        self._app = app
        self._manifest = app.runs.get(run_id)

    def __repr__(self) -> str:
        return f"<Run {self.run_id}: {self.status}; {', '.join(self.variants)}>"

    @property
    def variants(self) -> list[str]:
        """The names of the run's variants, in the order in which they were given."""
        return [entry.variant.name for entry in self._manifest.entries]

    @property
    def status(self) -> str:
        """`complete`, `incomplete`, `failed` or `running`. Only a complete run's scores are a result."""
        return str(self._report.status)

    @cached_property
    def scores(self) -> dict[str, dict[str, Any]]:
        """Each variant's scores by its name, as `foresay score --json` prints them."""
        scores: dict[str, dict[str, Any]] = to_jsonable(self._report.variants)
        return scores

    @cached_property
    def summary(self) -> dict[str, Any]:
        """All that `foresay replay --json` prints, such as `note`, `spent_usd` and `comparisons`."""
        runs = self._app.runs
        spent = spending(self.run_id, runs, self._app.ledger, running=self.status == RunStatus.RUNNING)
        return summary(self.run_id, self._report, runs) | spent

    def rows(self) -> list[dict[str, Any]]:
        """Return a flat dict for each outcome of each forecast, which `pandas.DataFrame` takes as it is.

        `result` is 1, 0, or None for an outcome that is open or void. `as_of` is ISO 8601 text.
        """
        runs = self._app.runs
        forecasts = [forecast for made in runs.forecasts(self._manifest) for forecast in made]
        return list(outcome_rows(forecasts, runs.answers(self.run_id).cases))

    @cached_property
    def _report(self) -> Report:
        runs = self._app.runs
        state = runs.state(self.run_id)
        if state and state.status is RunStatus.RUNNING:
            state = current_state(state, self._app.runner, runs)
        with suppress(DamagedRun):
            stored = stored_report(self.run_id, runs)
            # While a run is being resumed, its stored report describes the attempt before.
            if stored and (state is None or state.status == stored.status):
                return stored
        status = state.status if state else RunStatus.INCOMPLETE
        return current_report(self._manifest, runs, status, self._app.clock.now())


def load_run(run_id: str, *, stack: str | None = None) -> Run:
    """Open a run that is stored here, or on a deployed stack. An unknown id raises `InputError`."""
    return Run(run_id, open_app(stack), stack)


def outcome_rows(forecasts: Iterable[Forecast], cases: Sequence[Case]) -> Iterator[dict[str, Any]]:
    """Yield a dict with the keys of `ROW_COLUMNS` for each outcome of each of a run's forecasts."""
    snapshots = SnapshotIndex((case.question.id, case) for case in cases)
    for forecast in forecasts:
        case = snapshots.find(forecast)
        assert case, "a run stores a case for each of its forecasts"
        question = case.question
        prices, _ = market_prices(case, forecast)
        results = case.resolution.results if case.resolution else {}
        for label, probability in forecast.probabilities.items():
            yield {
                "id": question.id,
                "event_id": question.event_id,
                "title": question.title,
                "category": question.category,
                "source": question.source,
                "variant": forecast.variant,
                "as_of": iso(forecast.as_of) if forecast.as_of else None,
                "outcome": label,
                "probability": probability,
                "price": prices.get(label),
                "result": _RESULTS[results.get(label, Result.VOID)],
                "status": forecast.status.value,
                "reasons": " ".join(forecast.reasons),
                "cause": forecast.cause,
                "contaminated": forecast.contaminated,
                "model_calls": forecast.model_calls,
                "cost_usd": forecast.cost_micros / MICROS_PER_USD / len(forecast.probabilities),
                "trace_id": forecast.trace_id,
            }
