"""What is stored about a run."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from foresay.backtest.config import ReplayConfig
from foresay.domain.cutoff import CutoffOrigin
from foresay.domain.question import BaseRate, Case, Question, Supplied
from foresay.domain.variant import Variant
from foresay.storage.ledger import Budget, micros


class RunStatus(StrEnum):
    RUNNING = "running"
    COMPLETE = "complete"
    INCOMPLETE = "incomplete"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class VariantPlan:
    """One variant's part in a run."""

    variant: Variant
    variant_hash: str
    planned: int
    excluded: int
    estimate_usd: float
    warnings: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class RunManifest:
    run_id: str
    order: ReplayConfig
    entries: tuple[VariantPlan, ...]
    batches: int
    dataset_hashes: dict[str, str]
    """Of every dataset read, histories too."""
    prompt_hashes: dict[str, str]
    code_version: str
    fingerprint: dict[str, str]
    """What a resumed run must not change, by the name to tell the user."""
    warnings: tuple[str, ...]
    attempt: int = 1

    @property
    def planned(self) -> int:
        return sum(entry.planned for entry in self.entries)

    @property
    def estimate_usd(self) -> float:
        return round(sum(entry.estimate_usd for entry in self.entries), 6)

    @property
    def budget(self) -> Budget:
        return Budget(f"run/{self.run_id}", micros(self.order.max_usd), "--max-usd and resume")

    @property
    def paid(self) -> bool:
        return any(entry.variant.method == "model" for entry in self.entries)


@dataclass(frozen=True, slots=True)
class RunState:
    """The part that changes, small enough for a list."""

    run_id: str
    created_at: datetime
    title: str
    variants: tuple[str, ...]
    status: RunStatus
    planned: int = 0
    note: str = ""
    execution: str | None = None
    """The Step Functions execution that last worked on it."""


@dataclass(frozen=True, slots=True)
class StopRequest:
    status: RunStatus
    note: str
    code: str = "stopped"


@dataclass(frozen=True, slots=True)
class Progress:
    done: int = 0
    failed: int = 0


@dataclass(frozen=True, slots=True)
class Task:
    """One question at one cutoff, for each variant that may try it. It never holds the answer."""

    question: Question
    supplied: Supplied
    as_of: datetime
    as_of_origin: CutoffOrigin
    entries: dict[int, BaseRate | None]
    """By position in the run, each with the base rate that its own history gives."""


@dataclass(frozen=True, slots=True)
class Batch:
    tasks: tuple[Task, ...]


@dataclass(frozen=True, slots=True)
class AnswerKey:
    """Each planned case, with the cutoff used as its snapshot time. Only the scorer reads this."""

    cases: tuple[Case, ...]


def new_run_id(now: datetime) -> str:
    return f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
