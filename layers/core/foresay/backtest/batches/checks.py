"""Refuses, before anything is spent, a run that cannot use batches or would buy what one already holds."""

from collections.abc import Iterable, Iterator

from foresay.backtest.records import Plan, RunManifest, RunStatus, Task, describe_batches
from foresay.backtest.store import DamagedRun, RunStore, Slot
from foresay.domain.errors import FieldError, flag
from foresay.domain.variant import Variant
from foresay.llm.calls import Models
from foresay.services.search.table import SearchProvider

_RECENT_RUNS = 100


def require_batchable(variant: Variant, models: Models) -> None:
    """Raise `InputError` if one of a variant's models has no batch API."""
    for name in variant.all_models:
        if models.router.route(models.table[name]):
            models.batch_client(name)


def require_storable(provider: SearchProvider) -> None:
    """Raise `InputError` if a provider's results cannot be kept from one round of batches to the next."""
    if not provider.storable:
        raise FieldError(
            "batch",
            f"the results of {provider.name} may not be stored, so each round would buy them again;"
            " use another search provider, or leave out " + flag("batch"),
        )


def require_not_in_open_batches(plan: Plan, runs: RunStore) -> None:
    """Raise `InputError` if a new run asks for replies that a recent run's open batches will deliver.

    That happens when a command with no `--run-id` is killed and given again.
    """
    states, _ = runs.page(_RECENT_RUNS)
    for state in states:
        batches = runs.open_batches(state.run_id) if state.status != RunStatus.COMPLETE else []
        if batches and _overlaps(plan, state.run_id, runs):
            raise FieldError(
                "run_id",
                f"run {state.run_id} is waiting for {describe_batches(batches)} on the same questions"
                " and settings, which would be paid for twice."
                " Resume it with "
                + flag("run_id")
                + f" {state.run_id}, cancel it with `foresay runs stop {state.run_id}`,"
                " or add " + flag("fresh") + " to draw other replies",
            )


def _overlaps(plan: Plan, other_id: str, runs: RunStore) -> bool:
    """Return whether a stored run has yet to finish a question that the plan asks in the same words."""
    try:
        other = runs.get(other_id)
        alike = {
            position
            for position, theirs in enumerate(other.entries)
            if any(_may_share_replies(ours.variant, theirs.variant) for ours in plan.run.entries)
        }
        if other.order.fresh or not alike:
            return False
        planned = _questions(plan.run, (task for chunk in plan.chunks for task in chunk.tasks))
        return not planned.isdisjoint(_questions(other, _unfinished(other, alike, runs)))
    except DamagedRun:
        return False


def _may_share_replies(variant: Variant, other: Variant) -> bool:
    """Return whether two variants put the same research to the same model, and so may ask the same."""
    shared = ("model", "effort", "prompt_text", "options", "search", "sources", "evidence", "show_price")
    is_same_code = variant.forecaster == other.forecaster or (variant.is_users_own and other.is_users_own)
    return (
        bool(variant.all_models)
        and is_same_code
        and all(getattr(variant, each) == getattr(other, each) for each in shared)
    )


def _unfinished(run: RunManifest, entries: set[int], runs: RunStore) -> Iterator[Task]:
    """Yield the tasks for which any of these variants has no forecast yet, or one that is to be retried."""
    done = {slot for slot, forecast, _ in runs.stored_forecasts(run.run_id) if not forecast.worth_retrying}
    for number in run.chunk_numbers:
        for position, task in enumerate(runs.chunk(run.run_id, number).tasks):
            if any(Slot(number, position, entry) not in done for entry in entries & task.entries.keys()):
                yield task


def _questions(run: RunManifest, tasks: Iterable[Task]) -> set[object]:
    return {(task.question.id, task.question.title, None if run.order.live else task.as_of) for task in tasks}
