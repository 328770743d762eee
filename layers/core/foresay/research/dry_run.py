"""Notes what a forecast would buy and fetch, in place of doing so.

A dry run is the real forecaster with the real journal. It calls no service, spends nothing and stores
nothing. What the journal holds is exact. For what it lacks, an estimate supplies a stand-in of the usual
size, so that the forecaster goes on to its later calls.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import TypeVar

from foresay.domain.errors import NotFound
from foresay.domain.reply import Reply, StandIn
from foresay.llm.calls import Call

# Of what `max_tokens` allows for the answer, and for thinking.
ANSWER_SHARE, THINKING_SHARE = 0.4, 0.25
# The most that an answer is taken to hold, where its stand-in states no `share`.
_PARAGRAPH_TOKENS = 250
TYPICAL_BYTES_PER_TOKEN = 3
SEARCH_S = 2.0
_WORDS_IN_A_PAGE = 220

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Purchase:
    """A search or a reply that a forecast would pay for, in micro-dollars."""

    key: str
    """It is the same for every forecast that would share it."""
    typical: int
    worst: int
    """What the ledger would reserve for it."""
    chance: float
    seconds: float
    step: str
    """Purchases of one step are made at the same time."""
    uncached: int = 0
    """For a reply, its price with no help from the vendor's prompt cache."""


@dataclass
class DryRun:
    """Says how to dry-run one forecast, and collects what it would have bought and fetched."""

    stand_ins: bool = False
    """False fails each read that the journal lacks, as if the service had no such thing."""
    empty_journal: bool = False
    """True ignores the journal, to tell what the forecast would cost by itself."""
    batch: bool = False
    """True prices replies as they are in a vendor's batch."""
    purchases: list[Purchase] = field(default_factory=list)
    reads: list[tuple[str, str]] = field(default_factory=list)
    """The kind and the key of each read that the journal lacked, such as a "capture"."""
    found: list[str] = field(default_factory=list)
    """The keys of the records that the journal held."""
    _chance: float = 1.0
    _cached: dict[str, int] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def room(self) -> int:
        """The most that the forecast would take up under a cap: all its purchases, and one reservation."""
        spare = max((each.worst - each.typical for each in self.purchases), default=0)
        return sum(each.typical for each in self.purchases) + spare

    def read(self, what: str, key: str, stand_in: Callable[[], T] | None) -> T:
        """Note a read that the journal lacks, and return its stand-in or raise `NotFound`."""
        self.reads.append((what, key))
        if not (self.stand_ins and stand_in):
            raise NotFound("a dry run reads only what the journal holds", status=404)
        return stand_in()

    def buy_search(self, key: str, micros: int) -> None:
        """Note a search. It is as likely as the reply that came before it."""
        with self._lock:
            step = f"search after {len(self._cached)}"
            self.purchases.append(Purchase(key, micros, micros, self._chance, SEARCH_S, step))

    def buy_reply(self, key: str, call: Call, stand_in: StandIn | None) -> Reply | None:
        """Note a model call, and return its stand-in reply if it has one."""
        model, chat, shape = call.model, call.chat, stand_in or StandIn()
        read = chat.prompt_bytes // TYPICAL_BYTES_PER_TOKEN
        answer = min(call.answer_tokens, call.limit)
        said = answer * ANSWER_SHARE
        said = min(said, _PARAGRAPH_TOKENS) if shape.share is None else said * shape.share
        written = round(said + (call.limit - answer) * THINKING_SHARE)
        with self._lock:
            # A cached prompt is read as far as the last one with the same instructions went.
            prefix = f"{model.id}#{chat.system}"
            cached = read if chat.cache and not self.batch and read >= model.min_cached_tokens else 0
            hit, self._cached[prefix] = min(cached, self._cached.get(prefix, 0)), cached
            typical = model.cost(
                read, written, cache_read_tokens=hit, cache_write_tokens=cached - hit, batch=self.batch
            )
            worst, uncached = call.worst_micros(batch=self.batch), model.cost(read, written, batch=self.batch)
            seconds, self._chance = written / model.tokens_per_s, shape.chance
            self.purchases.append(
                Purchase(key, typical, max(worst, typical), shape.chance, seconds, call.digest(0), uncached)
            )
        return Reply(stand_in.text, stand_in.tool_calls) if stand_in and self.stand_ins else None


def filler(seed: str) -> str:
    """Return text as long as a typical source, which differs with its seed."""
    digits = Random(seed).randbytes(3 * _WORDS_IN_A_PAGE).hex(" ", 3).split()
    return "\n".join(f"{' '.join(digits[at : at + 20])}." for at in range(0, len(digits), 20))
