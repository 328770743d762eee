"""Says what a run is expected to cost, and what it has cost."""

from typing import Any

from foresay.backtest.records import RunManifest, VariantPlan, run_budget
from foresay.backtest.store import RunStore
from foresay.domain.forecast import MICROS_PER_USD
from foresay.storage.ledger import Ledger


def over_cap_warning(run: RunManifest) -> str | None:
    """Return a warning if the run's estimated cost exceeds its spending cap, and otherwise None."""
    if run.estimate_usd <= run.order.max_usd:
        return None
    return (
        f"the estimate of ${run.estimate_usd:,.2f} exceeds the cap of ${run.order.max_usd:,.2f}, so the"
        " run may stop early; resuming it with a higher --max-usd keeps its work"
    )


def estimate_summary(run: RunManifest) -> dict[str, Any]:
    """Return a planned run's estimate and warnings, as `replay --estimate --json` prints them."""
    warnings = [over_cap_warning(run)]
    for entry in run.entries:
        if not _calls_are_known(entry):
            warnings.append(
                f"variant {entry.variant.name}: the estimate cannot know what calls its forecaster makes, and"
                " leaves them out. Price it on a small --sample; the cap holds in any case"
            )
        warnings += entry.warnings
    variants = {
        entry.variant.name: {
            "n_forecasts": entry.planned,
            "n_excluded": entry.excluded,
            "estimate_usd": entry.estimate_usd,
            "estimate_known": _calls_are_known(entry),
        }
        for entry in run.entries
    }
    return {
        "estimate_usd": run.estimate_usd,
        "estimate_known": all(map(_calls_are_known, run.entries)),
        "max_usd": run.order.max_usd,
        "n_forecasts": run.planned,
        "variants": variants,
        "warnings": list(dict.fromkeys(filter(None, [*warnings, *run.warnings]))),
    }


def spending(run_id: str, runs: RunStore, ledger: Ledger, *, running: bool = False) -> dict[str, Any]:
    """Return `spent_usd`, which a run added to the bill in all its attempts, and `reused_replies`.

    A call that was in flight when the run died may have been billed, so it counts at its worst case.
    """
    balance = ledger.balance(run_budget(run_id, 0))
    spent = balance.spent if running else balance.spent + balance.held
    reused = sum(forecast.reused_replies for _, forecast, _ in runs.stored_forecasts(run_id))
    return {"spent_usd": spent / MICROS_PER_USD, "reused_replies": reused}


def _calls_are_known(entry: VariantPlan) -> bool:
    """Return False if a variant may spend money through a forecaster that the estimate does not model."""
    return not entry.variant.paid or entry.variant.forecaster_name == "panel"
