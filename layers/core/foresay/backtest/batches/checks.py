"""Refuses, before anything is spent, a run that cannot use batches or would buy what one already holds."""

from collections.abc import Iterable

from foresay.backtest.expectations import may_share_replies
from foresay.backtest.records import Chunk, Plan, RunManifest, RunStatus, describe_batches
from foresay.backtest.store import DamagedRun, RunStore
from foresay.domain.errors import InputError
from foresay.domain.variant import Variant
from foresay.llm.calls import Models
from foresay.services.search.table import SearchProvider

_RECENT_RUNS = 100


def require_batchable(variant: Variant, models: Models, provider: SearchProvider | None) -> None:
    """Raise `InputError` if a model has no batch API, or if the variant's searches may not be stored."""
    for name in variant.all_models:
        if models.router.route(models.table[name]):
            models.batch_client(name)
    if variant.all_models and provider and not provider.storable:
        raise InputError(
            f"batch: the results of {provider.name} may not be stored, so each round would buy them again;"
            " use another search provider, or leave out --batch",
            field="batch",
        )


def require_not_in_open_batches(plan: Plan, runs: RunStore) -> None:
    """Raise `InputError` if a new run asks for replies that a recent run's open batches will deliver.

    That happens when a command with no `--run-id` is killed and given again.
    """
    if plan.run.order.fresh or not plan.run.paid:
        return
    states, _ = runs.page(_RECENT_RUNS)
    for state in states:
        batches = runs.open_batches(state.run_id) if state.status != RunStatus.COMPLETE else []
        if batches and _overlaps(plan, state.run_id, runs):
            raise InputError(
                f"run_id: run {state.run_id} is waiting for {describe_batches(batches)} on the same questions"
                " and settings, which would be paid for twice."
                f" Resume it with --run-id {state.run_id}, cancel it with `foresay runs stop {state.run_id}`,"
                " or add --fresh to draw other replies",
                field="run_id",
            )


def _overlaps(plan: Plan, other_id: str, runs: RunStore) -> bool:
    """Return whether a stored run puts any of the plan's questions to a model in the same words."""
    try:
        other = runs.get(other_id)
        variants = [(ours.variant, theirs.variant) for ours in plan.run.entries for theirs in other.entries]
        if other.order.fresh or not any(may_share_replies(*pair) for pair in variants):
            return False
        chunks = (runs.chunk(other_id, number) for number in range(other.batches))
        return not _questions(plan.run, plan.chunks).isdisjoint(_questions(other, chunks))
    except DamagedRun:
        return False


def _questions(run: RunManifest, chunks: Iterable[Chunk]) -> set[object]:
    tasks = (task for chunk in chunks for task in chunk.tasks)
    return {(task.question.id, task.question.title, None if run.order.live else task.as_of) for task in tasks}
