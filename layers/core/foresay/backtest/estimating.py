"""Estimates what a run will add to the bill. It spends nothing and calls no service.

The cap, and not the estimate, is the guarantee.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from foresay.backtest.expectations import Expectations, can_be_priced
from foresay.backtest.purchases import Call, Purchases, Search, subject_of
from foresay.backtest.receipts import CallUsage, Usage
from foresay.backtest.records import EstimateBasis, Plan, RunManifest, Task
from foresay.backtest.resuming import resumed_run
from foresay.backtest.spending import spent_usd
from foresay.backtest.store import DamagedRun, RunStore
from foresay.domain.errors import InputError
from foresay.domain.forecast import MICROS_PER_USD
from foresay.domain.trace import Trace
from foresay.forecasting.harness import Harness

# Fewer observations than this say less than the assumptions do.
_ENOUGH = 5


class Pricer:
    """Prices purchases, from what the store's earlier forecasts used where there are enough of them."""

    def __init__(self, usages: Sequence[Usage], *, batch: bool) -> None:
        self._batch = batch
        needed: dict[str, list[bool]] = defaultdict(list)
        calls: dict[tuple[str, str | None], list[CallUsage]] = defaultdict(list)
        for usage in usages:
            for like, was_made in usage.needed.items():
                needed[like].append(was_made)
            for call in usage.calls:
                calls[call.model, call.kind].append(call)
                calls[call.model, None].append(call)
        self._chances = {like: fmean(seen) for like, seen in needed.items() if len(seen) >= _ENOUGH}
        self._scales = {group: _scales(seen) for group, seen in calls.items() if len(seen) >= _ENOUGH}

    def is_measured(self, model: str) -> bool:
        """Return whether this model's calls are sized from its real usage."""
        return (model, None) in self._scales

    def chance(self, purchase: Search | Call) -> float:
        """Return how likely a purchase is to be needed."""
        return self._chances.get(purchase.like, purchase.chance)

    def typical(self, call: Call, from_cache: float | None = None) -> int:
        """Return a call's usual price in micro-dollars.

        `from_cache` is the share of its prompt that the vendor's cache holds, and the rest is written to it.
        With None, the prompt is not cached.
        """
        size, model = call.size, call.size.model
        of_any_kind = self._scales.get((model.id, None), (1.0, 1.0))
        read_scale, written_scale = self._scales.get((model.id, call.kind), of_any_kind)
        read = round(size.read * read_scale)
        cached = read if from_cache is not None and read >= model.min_cached_tokens else 0
        cache_reads = round(cached * (from_cache or 0))
        return model.cost(
            read,
            round(size.written * written_scale),
            cache_read_tokens=cache_reads,
            cache_write_tokens=cached - cache_reads,
            batch=self._batch,
        )

    def worst(self, call: Call) -> int:
        """Return a call's price if its prompt is long, no cache serves it, and its reply fills its room."""
        to_cache = call.most_read if call.cached_by else 0
        model = call.size.model
        most = model.cost(call.most_read, call.most_written, cache_write_tokens=to_cache, batch=self._batch)
        return max(most, self.typical(call, 0 if call.cached_by else None))


def _scales(calls: Sequence[CallUsage]) -> tuple[float, float]:
    """Return how many times the assumed tokens these calls read, and wrote."""
    read = sum(call.read for call in calls) / sum(call.assumed_read for call in calls)
    return read, sum(call.written for call in calls) / sum(call.assumed_written for call in calls)


@dataclass
class _Bill:
    """Adds up forecasts in micro-dollars, for each variant, and charges for each purchase once."""

    prices: Pricer
    typical: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    worst: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    caching_saves: float = 0.0
    _in_journal: set[str] = field(default_factory=set)
    _counted: dict[str, float] = field(default_factory=dict)
    """The chance with which each of the present subject's purchases has been counted."""

    def next_subject(self, in_journal: set[str]) -> None:
        """Move on to another question, for which the journal holds these purchases."""
        self._in_journal, self._counted = in_journal, {}

    def add(self, entry: int, purchases: Purchases) -> None:
        """Charge a variant for those of its forecast's purchases that no earlier forecast has made."""
        if purchases.key in self._in_journal:
            return
        for search in purchases.searches:
            self._charge(entry, search, search.micros, search.micros)
        # A prompt stays cached only for the forecast that sent it.
        cached: set[str] = set()
        for call in purchases.calls:
            is_warm = call.cached_by in cached
            if call.key not in self._in_journal and call.key not in self._counted:
                cached |= {call.key, call.cached_by}
            price = self.prices.typical(call, call.cached_share * is_warm if call.cached_by else None)
            share = self._charge(entry, call, price, self.prices.worst(call))
            self.caching_saves += share * (self.prices.typical(call) - price)

    def _charge(self, entry: int, purchase: Search | Call, typical: int, worst: int) -> float:
        """Charge for a purchase, and return the share of its price that was charged."""
        if purchase.key in self._in_journal:
            return 0.0
        if purchase.key not in self._counted:
            self.worst[entry] += worst
        counted = self._counted.get(purchase.key, 0.0)
        share = max(0.0, self.prices.chance(purchase) - counted)
        self._counted[purchase.key] = counted + share
        self.typical[entry] += share * typical
        return share

    @property
    def total(self) -> float:
        return sum(self.typical.values())


def with_estimate(plan: Plan, harness: Harness, runs: RunStore, *, keys_are_here: bool) -> Plan:
    """Return a plan with its variants' estimates, and the basis of them, filled in."""
    run = plan.run
    basis = EstimateBasis(len({case.question.event_id for case in plan.answers.cases}))
    expectations = _expectations(run, harness, keys_are_here)
    if not run.paid:
        return replace(plan, run=replace(run, estimate_basis=basis))

    prices = Pricer(runs.receipts.usage(), batch=run.order.batch)
    finished = _finished_forecasts(plan, runs)
    # The three bills differ in what is free: nothing, what other variants buy, and also the journal.
    alone = {entry: _Bill(prices) for entry in expectations}
    together, left = _Bill(prices), _Bill(prices)
    skipped = 0
    for tasks, in_journal in _by_subject(plan, runs):
        for bill in (*alone.values(), together):
            bill.next_subject(set())
        left.next_subject(in_journal)
        for task in tasks:
            for entry in run.in_working_order(task.entries.keys() & expectations.keys()):
                purchases = expectations[entry].purchases(task)
                skipped += purchases.skipped
                alone[entry].add(entry, purchases)
                together.add(entry, purchases)
                if _slot_name(entry, task.question.id, task.as_of, run) not in finished:
                    left.add(entry, purchases)

    entries = list(run.entries)
    for entry, bill in alone.items():
        typical, worst = _usd(left.typical[entry]), _usd(left.worst[entry])
        entries[entry] = replace(
            entries[entry], estimate_usd=typical, worst_usd=worst, alone_usd=_usd(bill.total)
        )
    models = dict.fromkeys(model for each in expectations.values() for model in each.variant.all_models)
    basis = replace(
        basis,
        spent_usd=spent_usd(run.run_id, runs, harness.ledger),
        in_journal_usd=_usd(together.total - left.total),
        shared_usd=_usd(sum(bill.total for bill in alone.values()) - together.total),
        caching_usd=_usd(left.caching_saves),
        n_skipped=skipped,
        measured_models=tuple(filter(prices.is_measured, models)),
        assumed_models=tuple(model for model in models if not prices.is_measured(model)),
    )
    return replace(plan, run=replace(run, entries=tuple(entries), estimate_basis=basis))


class Bookkeeper:
    """Writes a receipt for each paid forecast that a worker finishes, for later estimates."""

    def __init__(self, run: RunManifest, harness: Harness, runs: RunStore) -> None:
        self._run, self._receipts = run, runs.receipts
        self._expectations = _expectations(run, harness, keys_are_here=True)

    def record(self, task: Task, entry: int, trace: Trace) -> None:
        """Note what a forecast bought and used. One that a retry may change is left to be priced in full."""
        expectations = self._expectations.get(entry)
        if not expectations or trace.forecast.worth_retrying:
            return
        purchases = expectations.purchases(task)
        if not purchases.skipped:
            subject, lasting = subject_of(task, self._run), not self._run.order.live
            self._receipts.add(subject, *purchases.receipt(trace), expectations.settings, lasting=lasting)


def _expectations(run: RunManifest, harness: Harness, keys_are_here: bool) -> dict[int, Expectations]:
    """Return the expectations of each variant that costs money and can be priced, by its position."""
    return {
        position: Expectations(run, position, harness, keys_are_here=keys_are_here)
        for position, entry in enumerate(run.entries)
        if entry.variant.paid and can_be_priced(entry.variant)
    }


def _by_subject(plan: Plan, runs: RunStore) -> Iterator[tuple[list[Task], set[str]]]:
    """Yield the tasks of each subject, with the keys of what the journal holds for it."""
    tasks = defaultdict(list)
    for chunk in plan.chunks:
        for task in chunk.tasks:
            tasks[subject_of(task, plan.run)].append(task)
    bought = runs.receipts.bought({subject.partition for subject in tasks})
    for subject, its_tasks in tasks.items():
        yield its_tasks, bought.get(subject.digest, set())


def _finished_forecasts(plan: Plan, runs: RunStore) -> set[object]:
    """Name the forecasts that a resume of this plan will keep. A run that is no resume has none."""
    try:
        earlier = runs.find(plan.run.run_id)
        if not earlier:
            return set()
        resumed_run(earlier, plan, runs)
    except (DamagedRun, InputError):
        return set()  # Starting the run repairs it, or says why it cannot be resumed.
    return {
        _slot_name(slot.entry, forecast.id, forecast.as_of, earlier)
        for slot, forecast, _ in runs.stored_forecasts(earlier.run_id)
        if not forecast.worth_retrying
    }


def _slot_name(entry: int, question_id: str, as_of: object, run: RunManifest) -> object:
    # A live run forecasts each question once, at whatever time it gets to it.
    return entry, question_id, None if run.order.live else as_of


def _usd(micros: float) -> float:
    return round(micros / MICROS_PER_USD, 6)
