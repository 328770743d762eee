"""Estimates what a run will cost and how long it will take, by a dry run of some of its questions.

It spends nothing and calls no service. The cap, and not the estimate, is the guarantee.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from random import Random

from foresay.backtest.config import DEFAULT_WORKERS
from foresay.backtest.records import EstimateBasis, Plan, RunManifest, Task, VariantPlan, by_question
from foresay.backtest.resuming import resumed_run
from foresay.backtest.store import DamagedRun, RunStore, spent_usd
from foresay.backtest.usage import ENOUGH, VariantUsage, recent_usage
from foresay.backtest.work import request_for, time_limit_s
from foresay.domain.errors import InputError
from foresay.domain.forecast import MICROS_PER_USD, Reason
from foresay.forecasting.harness import Harness
from foresay.forecasting.registry import outside_hosts
from foresay.research.dry_run import DryRun

SAMPLE = 150
"""How many questions are dry-run when an estimate is asked for."""
QUICK_SAMPLE = 8
"""How many are dry-run at the start of a run, and for a command, which is slow to start."""
# A page may need two or three requests to find a capture from before the cutoff.
_ARCHIVE_CALLS = {"capture": 2, "date": 1}
# Real hits are often undated or not archived, so more are tried than the stand-ins need.
_TRIED_FOR_EACH_KEPT = 2


@dataclass
class _Bill:
    """Adds up dry runs in micro-dollars, and counts each thing that they share once."""

    typical: float = 0.0
    worst: float = 0.0
    caching_saves: float = 0.0
    seconds: float = 0.0
    archive_calls: int = 0

    def add(self, dry: DryRun, counted: dict[str, float]) -> None:
        """Add a forecast. `counted` holds the chance with which each purchase and read is already in."""
        steps: dict[str, float] = {}
        for each in dry.purchases:
            self.worst += 0 if each.key in counted else each.worst
            share = max(0.0, each.chance - counted.get(each.key, 0.0))
            counted[each.key] = counted.get(each.key, 0.0) + share
            self.typical += share * each.typical
            self.caching_saves += share * (each.uncached - each.typical) if each.uncached else 0
            steps[each.step] = max(steps.get(each.step, 0.0), share * each.seconds)
        self.seconds += sum(steps.values())
        for what, key in dry.reads:
            self.archive_calls += 0 if key in counted else _ARCHIVE_CALLS.get(what, 0) * _TRIED_FOR_EACH_KEPT
            counted[key] = 1.0


@dataclass
class _Sampled:
    """The dry runs of one variant's forecasts in the sample."""

    alone: list[DryRun] = field(default_factory=list)
    """As they would be with nothing in the journal."""
    left: list[DryRun] = field(default_factory=list)
    """As they are with the journal."""
    cut_short: bool = False
    """Whether one ended at a reply that had no stand-in."""
    unknown: str = ""
    """Why they say nothing of the cost, if they do not."""


@dataclass(frozen=True)
class _Share:
    """One variant's part of a whole run's estimate, in micro-dollars."""

    adds: _Bill
    alone: float
    """What it would cost with no other variant, and nothing in the journal."""
    unstored: float
    """What it would add beside the other variants, with nothing in the journal."""
    measured: bool
    """Whether its real usage has corrected it."""


def with_estimate(plan: Plan, harness: Harness, runs: RunStore, *, asked: bool, keys_are_here: bool) -> Plan:
    """Return a plan with its variants' estimates, and the basis of them, filled in.

    Unless the estimate was `asked` for, the sample is small, and no user's code is run.
    """
    run, n_events = plan.run, plan.run.estimate_basis.n_events
    priced = [at for at, entry in enumerate(run.entries) if entry.variant.paid or entry.variant.is_users_own]
    if not priced:
        return plan
    attempt, questions = _questions_left(plan, runs)
    size = SAMPLE if asked and not any(entry.variant.command for entry in run.entries) else QUICK_SAMPLE
    sample = questions if len(questions) <= size else Random(0).sample(questions, size)
    harnesses = {
        at: harness
        if keys_are_here
        else harness.assuming_keys(run.entries[at].variant, replay=not run.order.live)
        for at in priced
    }
    sampled = {at: _dry_runs(attempt, at, sample, harnesses[at], asked) for at in priced}
    for at, each in sampled.items():
        if asked and run.entries[at].variant.paid and _is_free(each.left) and len(sample) < len(questions):
            # A sample cannot show that nothing at all is left to buy.
            sampled[at] = _dry_runs(attempt, at, questions, harnesses[at], asked, with_alone=each.alone)
    left = Counter(at for tasks in questions for task in tasks for at in task.entries)
    run = _priced(run, sampled, left, harness, runs)
    basis = replace(
        run.estimate_basis, n_events=n_events, spent_usd=spent_usd(run.run_id, runs, harness.ledger)
    )
    return replace(plan, run=replace(run, estimate_basis=basis))


def _questions_left(plan: Plan, runs: RunStore) -> tuple[RunManifest, list[list[Task]]]:
    """Return the run's next attempt, and each question's tasks without the forecasts that it will keep."""
    run, finished = plan.run, set()
    # Starting the run repairs it, or says why it cannot be resumed.
    with suppress(DamagedRun, InputError):
        if earlier := runs.find(run.run_id):
            run = resumed_run(earlier, plan, runs)
            finished = {
                (slot.entry, forecast.id, None if run.order.live else forecast.as_of)
                for slot, forecast, _ in runs.stored_forecasts(run.run_id)
                if not forecast.worth_retrying
            }

    def unfinished(task: Task) -> Task:
        name = task.question.id, None if run.order.live else task.as_of
        return replace(
            task, entries={at: rate for at, rate in task.entries.items() if (at, *name) not in finished}
        )

    tasks = [unfinished(task) if finished else task for chunk in plan.chunks for task in chunk.tasks]
    questions = [[tasks[at] for at in group] for group in by_question(tasks)]
    return run, [tasks for tasks in questions if any(task.entries for task in tasks)]


def _dry_runs(
    run: RunManifest,
    entry: int,
    questions: Sequence[Sequence[Task]],
    harness: Harness,
    asked: bool,
    with_alone: list[DryRun] | None = None,
) -> _Sampled:
    """Dry-run one variant on these questions. `with_alone` spares those that have an empty journal."""
    variant, found = run.entries[entry].variant, _Sampled(with_alone or [])
    if variant.is_users_own and not asked:
        return _Sampled(unknown="its code is not run for an estimate unless one is asked for")
    for task in (task for tasks in questions for task in tasks if entry in task.entries):
        if outside_hosts(variant):
            break
        request, seconds = request_for(run, task, entry), time_limit_s(variant)
        dry = DryRun(stand_ins=True, batch=run.order.batch)
        trace = harness.dry_run(request, dry, seconds)
        found.left.append(dry)
        found.cut_short |= trace is None
        if (
            trace
            and variant.is_users_own
            and Reason.FORECASTER_FAILED in trace.forecast.reasons
            and not dry.purchases
        ):
            found.unknown = f"in a dry run, {trace.forecast.cause}"
        if not with_alone:
            alone = DryRun(stand_ins=True, empty_journal=True, batch=run.order.batch)
            if dry.found:
                harness.dry_run(request, alone, seconds)
            found.alone.append(alone if dry.found else dry)
    if hosts := outside_hosts(variant):
        return _Sampled(unknown=f"its code calls {', '.join(hosts)} by itself, which may cost money")
    return found if _is_free(found.left) else replace(found, unknown="")


def _is_free(dry_runs: Sequence[DryRun]) -> bool:
    return not any(dry.purchases for dry in dry_runs)


def _bill(dry_runs: Sequence[DryRun], counted: dict[str, float]) -> _Bill:
    bill = _Bill()
    for dry in dry_runs:
        bill.add(dry, counted)
    return bill


def _priced(
    run: RunManifest, sampled: dict[int, _Sampled], left: Counter[int], harness: Harness, runs: RunStore
) -> RunManifest:
    """Fill in each variant's estimate and the basis of them. `left` counts each one's remaining forecasts."""
    entries = list(run.entries)
    for at, each in sampled.items():
        assumed = _bill(each.alone, {}).typical / (len(each.alone) or 1)
        entries[at] = replace(entries[at], assumed_micros=assumed, unknown=each.unknown)
    # What variants share falls to the first to work, and that order depends on the figures above.
    in_order = replace(run, entries=tuple(entries)).in_working_order(sampled)
    shares: dict[int, _Share] = {}
    counted: dict[str, float] = {}
    counted_alone: dict[str, float] = {}
    for at in in_order:
        entry, each = entries[at], sampled[at]
        recent = recent_usage(runs.store.table, entry.variant, run.order.batch)
        bills = _bill(each.left, counted), _bill(each.alone, counted_alone)
        share = shares[at] = _scaled(entry, each, left[at], *bills, recent)
        entries[at] = replace(
            entry,
            estimate_usd=_usd(share.adds.typical),
            worst_usd=_usd(share.adds.worst),
            alone_usd=_usd(share.alone),
        )
    run = replace(run, entries=tuple(entries))
    return replace(run, estimate_basis=_basis(run, sampled, shares, left, harness))


def _scaled(
    entry: VariantPlan,
    sampled: _Sampled,
    left: int,
    bill: _Bill,
    unstored: _Bill,
    recent: Sequence[VariantUsage],
) -> _Share:
    """Scale a variant's sample up to the run, and correct it by what its recent forecasts really used.

    `bill` is what the sample adds, and `unstored` what it would add with nothing in the journal.
    """
    assumed, scale = entry.assumed_micros, left / (len(sampled.left) or 1)
    real, seconds = _real_usage(recent, assumed)
    correction = real / assumed if real and assumed else 1.0
    unpaid_part = bill.typical / len(sampled.left) / assumed if sampled.left and assumed else 0
    # Past 1, the journal has let the dry run reach later calls, which the correction would count again.
    typical = bill.typical * scale * (correction if unpaid_part <= 1 else min(1, correction))
    adds = _Bill(
        typical=typical,
        worst=max(typical, bill.worst * scale * (correction if sampled.cut_short else 1)),
        caching_saves=bill.caching_saves * scale,
        seconds=seconds * unpaid_part * left if seconds else bill.seconds * scale,
        archive_calls=round(bill.archive_calls * scale),
    )
    return _Share(
        adds,
        alone=(assumed if real is None else real) * entry.planned,
        unstored=unstored.typical * correction * entry.planned / (len(sampled.alone) or 1),
        measured=real is not None and assumed > 0,
    )


def _basis(
    run: RunManifest,
    sampled: dict[int, _Sampled],
    shares: dict[int, _Share],
    left: Counter[int],
    harness: Harness,
) -> EstimateBasis:
    """Add up the variants' shares, to say what the estimate rests on."""
    entries, bills = run.entries, [share.adds for share in shares.values()]

    def models(positions: Sequence[int]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(model for at in positions for model in entries[at].variant.all_models))

    assumed = [at for at in sampled if not shares[at].measured and entries[at].estimate_usd]
    unstored = sum(share.unstored for share in shares.values())
    dry_runs = [dry for each in sampled.values() for dry in each.left]
    archive_calls = sum(bill.archive_calls for bill in bills)
    archive_s = 60 * archive_calls / harness.researcher.reader.archive.page_limit.per_minute
    return EstimateBasis(
        in_journal_usd=_usd(max(0, unstored - sum(bill.typical for bill in bills))),
        shared_usd=max(0, round(sum(entry.alone_usd for entry in entries) - _usd(unstored), 6)),
        caching_usd=_usd(sum(bill.caching_saves for bill in bills)),
        n_sampled=len(dry_runs),
        n_stored=sum(bool(dry.found) and not dry.purchases for dry in dry_runs),
        archive_calls=archive_calls,
        seconds=max(archive_s, sum(bill.seconds for bill in bills) / (run.order.workers or DEFAULT_WORKERS)),
        measured_models=models([at for at, share in shares.items() if share.measured]),
        assumed_models=models(assumed),
        cut_short=tuple(entries[at].variant.name for at in assumed if sampled[at].cut_short),
        n_skipped=sum(
            round(left[at] * sum(not dry.purchases for dry in each.alone) / len(each.alone))
            for at, each in sampled.items()
            if each.alone and entries[at].variant.all_models and not entries[at].variant.is_users_own
        ),
    )


def _real_usage(recent: Sequence[VariantUsage], assumed_micros: float) -> tuple[float | None, float]:
    """Return what a forecast should really cost, or None if too few are known, and its seconds or 0."""
    forecasts = sum(usage.forecasts for usage in recent)
    if forecasts < ENOUGH:
        return None, 0.0
    timed = [usage for usage in recent if usage.milliseconds]
    seconds = (
        sum(each.milliseconds for each in timed) / 1000 / sum(each.forecasts for each in timed)
        if timed
        else 0
    )
    # Set against their own dry runs, past forecasts also speak for questions of another size.
    compared = [usage for usage in recent if usage.assumed_micros]
    if compared and assumed_micros:
        ratio = sum(usage.micros for usage in compared) / sum(usage.assumed_micros for usage in compared)
        return ratio * assumed_micros, seconds
    return sum(usage.micros for usage in recent) / forecasts, seconds


def _usd(micros: float) -> float:
    return round(micros / MICROS_PER_USD, 6)
