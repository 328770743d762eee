"""Opens a stored run from Python, and gives its scores and its forecasts as plain data."""

from functools import cached_property
from typing import Any

from foresay.api.app import open_app
from foresay.backtest.exporting import outcome_rows
from foresay.backtest.records import RunStatus
from foresay.backtest.score import latest_report, summary
from foresay.backtest.spending import spending
from foresay.domain.records import to_jsonable
from foresay.scoring.report import Report
from foresay.wiring import App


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
        return latest_report(self._manifest, self._app.runs, self._app.runner, self._app.clock.now())


def load_run(run_id: str, *, stack: str | None = None) -> Run:
    """Open a run that is stored here, or on a deployed stack. An unknown id raises `InputError`."""
    return Run(run_id, open_app(stack), stack)
