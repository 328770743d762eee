"""Explains a run's estimate: its figures, what they rest on, and the cap that it needs."""

import math
from collections.abc import Iterator
from typing import Any

from foresay.backtest.records import (
    RUN_CAP_SETTING,
    RunManifest,
)
from foresay.backtest.store import RunStore
from foresay.domain.errors import Notice, flag, notice, warnings_as_json
from foresay.domain.forecast import MICROS_PER_USD
from foresay.storage.ledger import Ledger

# The standard deviation, over events, of the difference between two forecasters' Brier scores. Between
# pairs of five models, in published trials on 200 ForecastBench market questions, it is 0.08 to 0.11.
_DIFFERENCE_SD = 0.1
# A test at the 5% level finds a true difference of this many standard errors four times in five.
_STANDARD_ERRORS = 2.8
_HALF_A_CENT = 0.005
# An estimate may be low, so a suggested cap is this many times as much.
_ROOM_TO_SPARE = 1.5


def _over_month_warning(run: RunManifest, ledger: Ledger) -> Notice | None:
    month = ledger.month()
    left = max(0, month.cap - ledger.balance(month).spent) / MICROS_PER_USD
    if min(run.estimate_usd, run.order.max_usd) <= left:
        return None
    return notice(
        "over_monthly_cap",
        f"only ${left:,.2f} of this month's cap is left, so the run will stop early; raise {month.setting}",
        left_usd=left,
    )


def over_cap_warning(run: RunManifest) -> Notice | None:
    """Return a warning if the run's estimated cost exceeds its spending cap, and otherwise None."""
    spent = run.estimate_basis.spent_usd
    if not run.estimate_usd or spent + run.estimate_usd <= run.order.max_usd:
        return None
    so_far = f", with the ${spent:,.2f} spent so far," if spent else ""
    return notice(
        "over_cap",
        f"the estimate of ${run.estimate_usd:,.2f}{so_far} exceeds the cap of ${run.order.max_usd:,.2f}, so"
        " the run may stop early; resuming it with a higher " + flag("max_usd") + " keeps its work",
        estimate_usd=run.estimate_usd,
        max_usd=run.order.max_usd,
    )


def higher_cap(run_id: str, runs: RunStore) -> int | None:
    """Return a cap in dollars under which a run is likely to finish, if its own cap is what stopped it."""
    stop = runs.stop_request(run_id)
    if not stop or stop.setting != RUN_CAP_SETTING:
        return None
    run = runs.get(run_id)
    expected = run.estimate_basis.spent_usd + run.estimate_usd
    return max(1, math.ceil(_ROOM_TO_SPARE * max(run.order.max_usd, expected)))


def estimate_summary(run: RunManifest, ledger: Ledger) -> dict[str, Any]:
    """Return a planned run's estimate, as `replay --estimate --json` prints it.

    `notes` explains the figures in whole sentences, for the command line and the console alike.
    """
    warnings = [over_cap_warning(run), _over_month_warning(run, ledger)]
    for entry in run.entries:
        if entry.unknown:
            warnings.append(
                notice(
                    "cost_unknown",
                    f"variant {entry.variant.name}: its cost is unknown, since {entry.unknown}",
                    variant=entry.variant.name,
                )
            )
        warnings += entry.warnings
    variants = {
        entry.variant.name: {
            "n_forecasts": entry.planned,
            "n_excluded": entry.excluded,
            "alone_usd": None if entry.unknown else entry.alone_usd,
            "added_usd": None if entry.unknown else entry.estimate_usd,
            "worst_usd": None if entry.unknown else entry.worst_usd,
            "estimate_known": not entry.unknown,
        }
        for entry in run.entries
    }
    known = not any(entry.unknown for entry in run.entries)
    return {
        "estimate_usd": run.estimate_usd if known else None,
        "worst_usd": round(sum(entry.worst_usd for entry in run.entries), 6) if known else None,
        "estimate_known": known,
        "seconds": round(run.estimate_basis.seconds) if known and not run.order.batch else None,
        "archive_calls": run.estimate_basis.archive_calls,
        "max_usd": run.order.max_usd,
        "batch": run.order.batch,
        "n_forecasts": run.planned,
        "n_events": run.estimate_basis.n_events,
        "detectable": _detectable(run),
        "variants": variants,
        "notes": [*_saving_notes(run), *_assumption_notes(run)],
        **warnings_as_json(filter(None, [*warnings, *run.warnings])),
    }


def _detectable(run: RunManifest) -> float | None:
    """Return the smallest difference in Brier score that the run's events are likely to show."""
    events = run.estimate_basis.n_events
    return _STANDARD_ERRORS * _DIFFERENCE_SD / math.sqrt(events) if events > 1 else None


def _saving_notes(run: RunManifest) -> Iterator[str]:
    basis = run.estimate_basis
    if basis.in_journal_usd >= _HALF_A_CENT:
        yield f"About ${basis.in_journal_usd:,.2f} of what it needs is stored already, and so is free."
    if basis.shared_usd >= _HALF_A_CENT:
        yield (
            f"The variants share searches or replies, which saves ${basis.shared_usd:,.2f}. What they share"
            " is added by the dearest of them, or else by the first."
        )
    if basis.n_skipped:
        yield f"The price decides {basis.n_skipped:,} of the forecasts, so those ask no model."
    if basis.caching_usd >= _HALF_A_CENT:
        yield f"Prompt caching saves ${basis.caching_usd:,.2f}."
    if run.order.batch and run.paid:
        yield "In a batch, model calls are at half price and searches are not. No prompt caching is counted."


def _assumption_notes(run: RunManifest) -> Iterator[str]:
    basis, detectable = run.estimate_basis, _detectable(run)
    if basis.n_sampled:
        exact = f" It is exact for the {basis.n_stored:,} that the journal holds in full."
        yield f"It comes from a dry run of {basis.n_sampled:,} forecasts.{exact if basis.n_stored else ''}"
    if basis.measured_models:
        yield f"Calls to {', '.join(basis.measured_models)} are sized from their real usage in earlier runs."
    if basis.assumed_models:
        yield (
            f"Calls to {', '.join(basis.assumed_models)} are sized by assumption. After a small"
            " run, such as " + flag("sample") + " 20, the estimate uses their real usage."
        )
    if basis.cut_short:
        yield (
            f"The dry run of {', '.join(basis.cut_short)} ends at the first replies that it would buy. Any"
            " later calls are counted only after a small run, or where `generate` is given a `stand_in`."
        )
    if run.order.batch and run.paid:
        yield "The time depends on the vendor, who may take up to a day over each round of batches."
    elif basis.seconds >= 1:
        archive = f", with about {basis.archive_calls:,} calls to the archive" if basis.archive_calls else ""
        yield f"It should take about {_duration(basis.seconds)}{archive}."
    if any(entry.worst_usd for entry in run.entries):
        yield (
            "The worst figure has every search and call made, a token for each byte, replies that fill"
            " their limit, and no prompt read from a cache. It leaves out retries."
        )
    if detectable:
        yield (
            f"With {basis.n_events:,} events, a comparison can show a difference in Brier score of about"
            f" {detectable:.2g}, four times in five. That assumes that the difference has a standard"
            f" deviation of {_DIFFERENCE_SD} from event to event, as it has between unrelated models."
            " Variants that are much alike can show a smaller one."
        )


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.1f} hours"
