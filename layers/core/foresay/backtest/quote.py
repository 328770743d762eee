"""Ties a run to its estimate, so that what was priced is what starts."""

from dataclasses import replace

from foresay.backtest.records import Plan, RunManifest
from foresay.datasets.catalog import LIVE
from foresay.domain.errors import FieldError
from foresay.domain.records import digest


class StaleQuote(FieldError):
    """A run's options, questions or variants are no longer those that were priced."""


def quote_of(run: RunManifest) -> str:
    """Hash all that decides what a run forecasts: its options, its questions and its variants."""
    options = run.order.model_dump(mode="json", exclude={"run_id", "quote"})
    # The live dataset grows with every forecast, so only the questions chosen from it count.
    datasets = {name: hashed for name, hashed in run.dataset_hashes.items() if name != LIVE}
    variants = [(entry.variant_hash, entry.planned) for entry in run.entries]
    return digest(options, datasets, run.fingerprint["questions"], variants, run.prompt_hashes)[:24]


def as_quoted(plan: Plan) -> Plan:
    """Raise `StaleQuote` if a plan differs from its order's quote, and otherwise return it without one.

    The quote is dropped because it is about the start: a resume may have another cap.
    """
    order = plan.run.order
    if order.quote and order.quote != quote_of(plan.run):
        raise StaleQuote(
            "quote",
            "the options, the dataset or a variant changed after the estimate, so nothing was started",
        )
    return replace(plan, run=replace(plan.run, order=order.model_copy(update={"quote": None})))
