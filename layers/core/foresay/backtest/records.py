"""Defines a run's plan and the records that are stored about it."""

import secrets
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum

from foresay.backtest.config import ReplayConfig
from foresay.domain.cutoff import CutoffOrigin
from foresay.domain.diagnosis import explain
from foresay.domain.errors import CapSpent, FatalError, ForesayError, Notice, WarningCodes, flag, keep_codes
from foresay.domain.question import BaseRate, Case, Question, Supplied
from foresay.domain.variant import Variant
from foresay.runtime.journal import JournalScope
from foresay.storage.ledger import Budget, Reservation, micros

RUN_CAP_SETTING = flag("max_usd") + " and resume"
USELESS = "useless"
"""The code of the stop that ends a run because none of a variant's paid forecasts has worked."""


class RunStatus(StrEnum):
    """Says whether a run is going, finished, stopped early or failed."""

    RUNNING = "running"
    COMPLETE = "complete"
    INCOMPLETE = "incomplete"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class VariantPlan:
    """One variant's share of a run: how many forecasts it will make, and their estimated cost."""

    variant: Variant
    variant_hash: str
    planned: int
    excluded: int
    estimate_usd: float
    """What it will typically add to the bill, given the journal and the variants that go before it."""
    warnings: tuple[Notice, ...]
    inherited: tuple[str, ...] = ()
    """The settings that come from a built-in variant or prompt, which a release may change."""
    worst_usd: float = 0.0
    alone_usd: float = 0.0
    """What it would typically cost by itself, with nothing in the journal."""
    tables: dict[str, str] | None = None
    """Digests of its settings in `models.toml` and the like, or None where they were not recorded."""
    assumed_micros: float = 0.0
    """What a dry run said that one forecast costs, before any correction from real usage."""
    unknown: str = ""
    """Why its cost could not be estimated, if it could not."""
    last_day: date | None = None
    """The day of a replay's last cutoff."""
    data_hash: str = ""
    """For a command, a digest of the settings and tables in its folder that its code names."""
    warning_codes: WarningCodes = ()

    def __post_init__(self) -> None:
        keep_codes(self)


@dataclass(frozen=True, slots=True)
class EstimateBasis:
    """What a run's estimate took into account, so that it can be explained."""

    n_events: int = 0
    spent_usd: float = 0.0
    """What the run's earlier attempts spent, which counts toward its cap."""
    in_journal_usd: float = 0.0
    """The price of what the run needs and has been bought already."""
    shared_usd: float = 0.0
    """What its variants save by sharing searches and replies."""
    caching_usd: float = 0.0
    """What prompt caching saves. It is negative if more is written to the cache than is read."""
    n_stored: int = 0
    """How many of the forecasts that were dry-run need nothing that the journal lacks."""
    n_sampled: int = 0
    """How many forecasts were dry-run."""
    archive_calls: int = 0
    seconds: float = 0.0
    """About how long the run will take, with its workers and the archive's limits."""
    measured_models: tuple[str, ...] = ()
    """The models of the variants whose estimates were corrected by their real usage."""
    assumed_models: tuple[str, ...] = ()
    cut_short: tuple[str, ...] = ()
    """The variants whose dry runs ended at a reply, so that any later calls are not counted."""
    n_skipped: int = 0
    """How many forecasts will ask no model, because the price decides them."""


@dataclass(frozen=True, slots=True)
class RunManifest:
    """The contents of `run.json`: a run's options, its variants, and hashes of its inputs."""

    run_id: str
    order: ReplayConfig
    """The options that it was asked for with."""
    entries: tuple[VariantPlan, ...]
    """One for each variant. Elsewhere, an `entry` is a position in this list."""
    batches: int
    """How many chunks of tasks it has, under the name that the stored format gives them."""
    dataset_hashes: dict[str, str]
    """The hash of every dataset read, including those used only for base rates."""
    prompt_hashes: dict[str, str]
    code_version: str
    fingerprint: dict[str, str]
    """Hashes of the files read and of the questions chosen from them, which a resume compares."""
    warnings: tuple[Notice, ...]
    attempt: int = 1
    estimate_basis: EstimateBasis = EstimateBasis()
    scope: str = ""
    """Its name in the journal and the ledger, which outlast it. Empty means its id."""
    warning_codes: WarningCodes = ()

    def __post_init__(self) -> None:
        keep_codes(self)

    @property
    def chunk_numbers(self) -> range:
        return range(self.batches)

    @property
    def planned(self) -> int:
        return sum(entry.planned for entry in self.entries)

    @property
    def estimate_usd(self) -> float:
        return round(sum(entry.estimate_usd for entry in self.entries), 6)

    def in_working_order(self, entries: Iterable[int]) -> list[int]:
        """Sort the positions of variants into the order in which they forecast a question.

        Free ones go first, and then the dearest: it makes most use of the prompt cache, and others share it.
        """
        entries = list(entries)
        if len(entries) == 1:
            return entries
        return sorted(
            entries,
            key=lambda entry: (self.entries[entry].variant.paid, -self.entries[entry].assumed_micros, entry),
        )

    @property
    def budget(self) -> Budget:
        return run_budget(self.scope or self.run_id, self.order.max_usd)

    @property
    def journal_scope(self) -> JournalScope:
        return JournalScope(self.scope or self.run_id, self.attempt, self.order.fresh, self.order.batch)

    @property
    def paid(self) -> bool:
        """True if any variant may call a model or a search provider."""
        return any(entry.variant.paid for entry in self.entries)


@dataclass(frozen=True, slots=True)
class RunState:
    """A run's current status and title, as shown in the list of runs."""

    run_id: str
    created_at: datetime
    title: str
    variants: tuple[str, ...]
    status: RunStatus
    planned: int = 0
    note: str = ""
    execution: str | None = None
    """The Step Functions execution that last worked on the run."""
    executed_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class StopRequest:
    """Tells a run's workers to stop, and gives the status and note that the run will end with."""

    status: RunStatus
    note: str
    code: str = "stopped"
    let_calls_finish: bool = False
    """True gives calls in flight all the time that they need, where otherwise they get five seconds."""
    cancel_batches: bool = False
    """True cancels the run's open batches, where otherwise they stay open for a resume to collect."""
    setting: str = ""
    """The flag or variable of the cap that was reached, if one was."""

    @classmethod
    def because_of(cls, error: ForesayError) -> "StopRequest":
        """Return the request that stops a run after an error which every later forecast would meet."""
        if isinstance(error, CapSpent):
            return cls(
                RunStatus.INCOMPLETE, str(error), error.code, let_calls_finish=True, setting=error.setting
            )
        note = explain(error) if isinstance(error, FatalError) else str(error)
        return cls(RunStatus.FAILED, note, error.code, let_calls_finish=True)


@dataclass(frozen=True, slots=True)
class OpenBatch:
    """A batch of model requests that has been reserved in the ledger, and whose replies are not yet in."""

    model: str
    label: str
    """Our own name for it, by which it is found at the vendor if its id is lost."""
    size: int
    submitted_at: datetime
    reservation: Reservation
    batch_id: str = ""
    """The vendor's id. It is empty until the vendor is known to have the batch."""
    finished: int = 0
    canceled: bool = False
    missed_once: bool = False
    """True if it has no id, and one search for it at the vendor has found nothing."""

    @property
    def held_micros(self) -> int:
        """The most that it can cost."""
        return self.reservation.micros


@dataclass(frozen=True, slots=True)
class Wait:
    """Something that a run's workers are waiting for, such as a rate limit, and when the wait ends."""

    what: str
    until: datetime


@dataclass(frozen=True, slots=True)
class Progress:
    """Counts the forecasts made so far, and how many of them fell back."""

    done: int = 0
    failed: int = 0


@dataclass(frozen=True, slots=True)
class Task:
    """One question to forecast at one cutoff, by one or more variants. It never holds the answer."""

    question: Question
    supplied: Supplied
    as_of: datetime
    """The cutoff. In a live run, it is the round's cutoff or else the moment of planning."""
    as_of_origin: CutoffOrigin
    entries: dict[int, BaseRate | None]
    """Maps the position of each variant that forecasts this question to that variant's base rate."""


@dataclass(frozen=True, slots=True)
class Chunk:
    """The tasks that one worker is given at a time."""

    tasks: tuple[Task, ...]


@dataclass(frozen=True, slots=True)
class AnswerKey:
    """The results of a run's cases, stored apart from the tasks so that workers never read them.

    Each case's snapshot time is the cutoff that the run used.
    """

    cases: tuple[Case, ...]


@dataclass(frozen=True, slots=True)
class Plan:
    """A run that is ready to start: its manifest, its chunks of tasks, and the answers to score by."""

    run: RunManifest
    chunks: list[Chunk]
    answers: AnswerKey


def may_be_slow(variants: Sequence[Variant]) -> bool:
    """Return whether any variant may wait on a service, as a paid one or a user's own code may."""
    return any(variant.paid or variant.is_users_own for variant in variants)


def question_key(question: Question, cutoff: datetime) -> Hashable:
    """Return a key that the horizons of one question share, when they are asked at one cutoff."""
    if len(question.horizons) > 1:
        return question.event_id, question.horizons, cutoff
    return question.id, cutoff


def by_question(tasks: Sequence[Task]) -> list[list[int]]:
    """Group the tasks' positions, so that each group is the horizons of one question."""
    groups: dict[Hashable, list[int]] = {}
    for position, task in enumerate(tasks):
        groups.setdefault(question_key(task.question, task.as_of), []).append(position)
    return list(groups.values())


def describe_batches(batches: Sequence[OpenBatch]) -> str:
    """Describe open batches, such as "2 batches (120 of 600 requests done)"."""
    count = "1 batch" if len(batches) == 1 else f"{len(batches)} batches"
    finished, size = sum(batch.finished for batch in batches), sum(batch.size for batch in batches)
    return f"{count} ({finished:,} of {size:,} requests done)"


def run_budget(scope: str, max_usd: float) -> Budget:
    """Return the budget that all of a run's attempts spend from."""
    return Budget(f"run/{scope}", micros(max_usd), RUN_CAP_SETTING)


def new_run_id(now: datetime) -> str:
    """Return a new run id that sorts by time, such as `20260301-142500-9f3a`."""
    return f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
