"""What every batch client offers. A batch is many requests, answered within a day at half price.

To use one so that a kill never submits it twice:

1. Group the requests with `split`. For each group, reserve its cost and store a `BatchSubmission.new`.
2. `submit` it, and store the id. Never retry `submit` blindly: after an error or a kill, `find` it first.
3. `poll` until it has ended, then read its `results`. After `cancel`, poll too: what was done is billed.

Each method makes one attempt. All but `submit` are free and safe to repeat.
"""

import json
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Protocol, TypeVar

from foresay.llm.chat import ChatRequest, Completion
from foresay.runtime.deadline import Deadline

# Well inside both vendors' limits, and small enough for one Lambda invocation to collect.
MAX_REQUESTS = 5_000
MAX_PROMPT_BYTES = 50_000_000
MAX_RESULT_BYTES = 500_000_000
_CLOCK_ERROR = timedelta(hours=1)

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class BatchSubmission:
    """What to store before submitting a batch, so that it can be found if its id is lost."""

    label: str
    size: int
    at: datetime

    @classmethod
    def new(cls, size: int, now: datetime) -> "BatchSubmission":
        """Return the record of a batch of `size` requests that is about to be submitted."""
        return cls(secrets.token_hex(8), size, now)

    @property
    def earliest(self) -> datetime:
        """The earliest time that the vendor's clock can have given the batch."""
        return self.at - _CLOCK_ERROR


@dataclass(frozen=True, slots=True)
class Match:
    """A batch at the vendor that is, or may be, the one that was submitted."""

    batch_id: str
    certain: bool = True
    """If False, neither submit nor cancel: wait, and call `find` again. It is settled once the batch ends."""


@dataclass(frozen=True, slots=True)
class BatchStatus:
    """How far a batch has got."""

    ended: bool
    finished: int
    """The requests that have an outcome. Anthropic counts none until the end."""
    total: int
    error: str = ""
    """Why the vendor refused the whole batch. It then has no results, and nothing was billed."""
    too_large: bool = False
    """True if it failed only because the vendor queues no more tokens than this."""


class Outcome(StrEnum):
    """How one request of a batch ended. Only `SUCCEEDED` is billed."""

    SUCCEEDED = "succeeded"
    ERRORED = "errored"
    """The vendor failed, so sending it again may work."""
    INVALID = "invalid"
    """The request is at fault, so it would fail again."""
    EXPIRED = "expired"
    CANCELED = "canceled"


@dataclass(frozen=True, slots=True)
class BatchResult:
    """The end of one request of a batch."""

    key: str
    outcome: Outcome
    completion: Completion | None = None
    """None unless it succeeded. Price it with `calls.priced(..., batch=True)`."""
    error: str = ""
    """The vendor's own words."""


class BatchClient(Protocol):
    """A client for one provider's batch API."""

    def submit(
        self, submission: BatchSubmission, requests: Mapping[str, ChatRequest], deadline: Deadline
    ) -> str:
        """Submit one group from `split`, and return the batch's id.

        A key, such as `Call.digest`, is up to 47 letters, digits, hyphens and underscores.
        """

    def find(self, submission: BatchSubmission, deadline: Deadline) -> Match | None:
        """Look for a batch whose id was lost. None means that the vendor does not have it."""

    def poll(self, batch_id: str, deadline: Deadline) -> BatchStatus:
        """Return how far the batch has got."""

    def results(self, batch_id: str, deadline: Deadline) -> list[BatchResult]:
        """Return the results of an ended batch, in any order. A request that has none was not billed."""

    def cancel(self, batch_id: str, deadline: Deadline) -> None:
        """Ask for the batch to end early. One that has already ended is left as it is."""


def split(requests: Iterable[T], chat_of: Callable[[T], ChatRequest]) -> Iterator[list[T]]:
    """Group requests into batches that each have one model and keep to the limits.

    A batch is yielded as soon as it is full, so only one for each model is held in memory.
    """
    filling: dict[str, list[T]] = {}
    sizes: Counter[str] = Counter()
    for request in requests:
        model, size = chat_of(request).model, chat_of(request).prompt_bytes
        batch = filling.get(model)
        if batch and (len(batch) == MAX_REQUESTS or sizes[model] + size > MAX_PROMPT_BYTES):
            yield filling.pop(model)
            sizes[model] = 0
        filling.setdefault(model, []).append(request)
        sizes[model] += size
    yield from filling.values()


def json_lines(body: bytes) -> Iterator[Any]:
    """Parse each line of a results file."""
    return (json.loads(line) for line in body.splitlines() if line.strip())


def pages(fetch: Callable[[str | None], Any]) -> Iterator[Any]:
    """Yield every item of a paged list. `fetch` returns the page after an item's id, or the first."""
    page = fetch(None)
    yield from page["data"]
    while page.get("has_more") and page["data"]:
        page = fetch(page["data"][-1]["id"])
        yield from page["data"]
