"""Counts how often a store's held-out questions have been looked at."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from foresay.backtest.records import RunManifest
from foresay.backtest.store import DamagedRun, RunStore
from foresay.scoring.filters import Where, read_where
from foresay.storage.protocols import is_name


def tried_on_test(references: Sequence[str], where: Where, runs: RunStore) -> int:
    """Return how many variants were run on the test half that these sides are compared on.

    It is 0 unless the comparison, or one of its runs, is limited to that half. A run on both halves counts.
    """
    names = (reference.partition(":")[0] for reference in references)
    sides = [run for name in names if is_name(name) and (run := runs.find(name))]
    if not sides or "test" not in (where.half, *(read_where(run.order.where).half for run in sides)):
        return 0
    datasets = set().union(*map(_datasets, sides))
    return len(
        {
            entry.variant_hash
            for run in _all_runs(runs)
            if _datasets(run) & datasets and read_where(run.order.where).half != "dev"
            for entry in run.entries
        }
    )


def _datasets(run: RunManifest) -> set[str]:
    """Return the names and the hashes of a run's datasets, so that one which grew or moved is still known."""
    return {*run.order.datasets, *(run.dataset_hashes.get(name, name) for name in run.order.datasets)}


def _all_runs(runs: RunStore) -> Iterator[RunManifest]:
    for state in runs.all_states():
        with suppress(DamagedRun):
            yield from filter(None, [runs.find(state.run_id)])
