"""Counts how often a store's held-out questions have been looked at. Deleting a run does not undo that."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from foresay.backtest.store import DamagedRun, RunStore
from foresay.domain.errors import notice
from foresay.domain.records import digest
from foresay.scoring.compare import Comparison
from foresay.scoring.filters import Where, half_of, read_where
from foresay.storage.protocols import Put, from_row, is_name, to_fields

_OF_DELETED_RUNS = "tried"


@dataclass(frozen=True, slots=True)
class Tried:
    """The variants of one run, and digests of the test half's questions that they were run on."""

    variant_hashes: tuple[str, ...]
    questions: frozenset[str]


def tried_on_test(references: Sequence[str], where: Where, runs: RunStore) -> int:
    """Return how many variants were run on any question of the test half that these sides are compared on.

    It is 0 unless the comparison, or one of its runs, is limited to that half. A run on both halves counts.
    """
    names = (reference.partition(":")[0] for reference in references)
    sides = [run for name in names if is_name(name) and (run := runs.find(name))]
    if "test" not in (where.half, *(read_where(run.order.where).half for run in sides)):
        return 0
    stored = {state.run_id: _tried_in(state.run_id, runs) for state in runs.all_states()}
    compared = frozenset[str]().union(*(stored[run.run_id].questions for run in sides))
    deleted = (from_row(runs.store, Tried, row) for row in runs.store.table.rows(_OF_DELETED_RUNS))
    overlapping = (each for each in (*stored.values(), *deleted) if each.questions & compared)
    return len({variant for each in overlapping for variant in each.variant_hashes})


def with_tries(result: Comparison, tried: int) -> Comparison:
    """Add to a comparison how many variants were `tried` on the test half, unless none was."""
    warning = notice(
        "tried_on_test",
        f"Variants that this store has run on these questions' test half: {tried}. The more were tried, the"
        " likelier it is that the best won by luck.",
        count=tried,
    )
    return replace(result, n_tried_on_test=tried, warnings=(*result.warnings, warning)) if tried else result


def record_of_tries(run_id: str, runs: RunStore) -> Put:
    """Return the change that keeps what a run tried, for when the run is gone."""
    tried = _tried_in(run_id, runs)
    # A few thousand, chosen by their digests, are enough to meet any later run on these questions.
    few = replace(tried, questions=frozenset(sorted(tried.questions)[:2000]))
    return Put(_OF_DELETED_RUNS, runs.scope_of(run_id), to_fields(runs.store, few, _OF_DELETED_RUNS))


def _tried_in(run_id: str, runs: RunStore) -> Tried:
    with suppress(DamagedRun):
        run = runs.find(run_id)
        if run and read_where(run.order.where).half != "dev":
            asked = (case.question for case in runs.answers(run_id).cases)
            questions = frozenset(
                digest(each.id, each.title)[:12] for each in asked if half_of(each) == "test"
            )
            return Tried(tuple(entry.variant_hash for entry in run.entries), questions)
    return Tried((), frozenset())
