"""Plans a replay: checks its inputs, decides which variant forecasts which case, and makes chunks.

Planning spends no money and stores nothing. `ReplayPlanner.begin` then stores a new run, or resumes one.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from foresay.backtest.batches.checks import require_batchable, require_not_in_open_batches, require_storable
from foresay.backtest.config import ReplayConfig
from foresay.backtest.estimating import with_estimate
from foresay.backtest.open_questions import schedule_live
from foresay.backtest.rechecking import Recheck
from foresay.backtest.records import (
    AnswerKey,
    Chunk,
    EstimateBasis,
    Plan,
    RunManifest,
    RunState,
    RunStatus,
    Task,
    VariantPlan,
    by_question,
    may_be_slow,
    new_run_id,
)
from foresay.backtest.resuming import (
    SOURCES,
    data_hash,
    inherited_settings,
    rebuilt_run,
    repair_files,
    require_unused_id,
    resumed_run,
    table_settings,
)
from foresay.backtest.schedule import Schedule, ScheduledCase, schedule
from foresay.backtest.store import DamagedRun, RunStore
from foresay.datasets.cases import merge
from foresay.datasets.catalog import LIVE, dataset_digest
from foresay.domain.cutoff import Cutoff, CutoffOrigin, Policy
from foresay.domain.errors import FieldError, InputError, Notice, flag, notice
from foresay.domain.question import BaseRate, Case, Dataset, Supplied
from foresay.domain.records import digest
from foresay.domain.series import SHOWN_VALUES
from foresay.domain.variant import Variant
from foresay.forecasting.commands import keys_in_dotenv
from foresay.forecasting.contamination import TrainingCutoff, clean_alternative
from foresay.forecasting.harness import Harness
from foresay.forecasting.registry import folder_of, with_own_settings
from foresay.forecasting.space import NOTHING_TO_GO_ON, can_answer
from foresay.forecasting.variants import NameResolver
from foresay.research.base_rates import PastResults
from foresay.research.corpus.library import Manifest
from foresay.research.researcher import needs_search
from foresay.research.searching import NO_PROVIDER_ADVICE, choose_provider
from foresay.services.search.table import PROVIDERS
from foresay.storage.protocols import checked_name

_SLOW_CHUNK, _QUICK_CHUNK = 25, 250
_MAX_CHUNKS = 900


@dataclass
class ReplayPlanner:
    """Turns a replay's options into a plan, and stores that plan when the run begins."""

    harness: Harness
    runs: RunStore

    def plan(
        self, config: ReplayConfig, names: NameResolver, *, check_keys: bool = True, estimate: bool = False
    ) -> Plan:
        """Check a replay's options and return its plan, without storing anything.

        Set `check_keys` to false for a run whose API keys are held elsewhere, such as on a stack.
        `estimate` prices it thoroughly, which runs users' forecasters in a dry run.
        """
        now = self.harness.clock.now()
        run_id = new_run_id(now) if config.run_id is None else checked_name(config.run_id, "run_id")
        if run_id == LIVE:
            raise FieldError("run_id", f"{LIVE!r} is reserved for live forecasts; choose another")
        variants = [names.variant(typed) for typed in config.variants] or [names.variant()]
        if len({variant.name for variant in variants}) < len(variants):
            raise FieldError("variant", "the same variant is named twice")
        named = dict.fromkeys([*config.datasets, *(name for variant in variants for name in variant.history)])
        datasets = {name: names.dataset(name) for name in named}
        replayed = merge([datasets[name] for name in config.datasets])
        # No model can recall the result of an open question.
        trainings = [None if config.live else self.harness.training_cutoff(each) for each in variants]
        timetable = _timetable(replayed, config, trainings, now)

        entries, base_rates = [], [dict[int, BaseRate | None]() for _ in timetable.cases]
        histories: dict[tuple[str, ...], PastResults] = {}
        for position, variant in enumerate(variants):
            entry, clean = self._plan_for(variant, trainings[position], timetable, config, now, check_keys)
            tables = table_settings(variant, self.harness, self.runs, entry.last_day)
            inherited = inherited_settings(variant, names.files)
            entries.append(replace(entry, inherited=inherited, tables=tables, data_hash=data_hash(variant)))
            uses_history = with_own_settings(variant).needs_base_rates
            if uses_history and variant.history not in histories:
                past = [*(case for name in variant.history for case in datasets[name].cases), *replayed.cases]
                histories[variant.history] = PastResults(past)
            history = histories[variant.history] if uses_history else None
            for index in clean:
                item = timetable.cases[index]
                rate = (
                    history.base_rate(item.case.question, item.at)
                    if history and item.case.question.labels
                    else None
                )
                base_rates[index][position] = rate

        planned = [(item, rates) for item, rates in zip(timetable.cases, base_rates, strict=True) if rates]
        chunks = make_chunks([_task(item, rates) for item, rates in planned], variants)
        hashes = {name: dataset_digest(dataset) for name, dataset in datasets.items()}
        run = RunManifest(
            run_id=run_id,
            order=config.model_copy(
                update={"run_id": run_id, "variants": config.variants or (variants[0].name,)}
            ),
            entries=tuple(entries),
            batches=len(chunks),
            dataset_hashes=hashes,
            prompt_hashes=_prompt_hashes(variants),
            code_version=self.harness.code_version,
            fingerprint={
                SOURCES: _sources_hash(list(datasets.values())),
                "questions": digest([item.case.question.id for item in timetable.cases]),
                "cutoff or --limit": digest([_snapshot(item) for item in timetable.cases]),
                "--allow-contaminated": digest([list(rates) for rates in base_rates]),
            },
            estimate_basis=EstimateBasis(len({item.case.question.event_id for item, _ in planned})),
            scope=self.runs.scope_of(run_id),
            warnings=(*_dataset_warnings(replayed, config), *timetable.warnings),
        )
        plan = Plan(run, chunks, AnswerKey(tuple(_answer(item) for item, _ in planned)))
        if not (estimate or run.paid):
            return plan
        return with_estimate(plan, self.harness, self.runs, asked=estimate, keys_are_here=check_keys)

    def begin(self, plan: Plan, execution: str | None = None) -> RunManifest:
        """Mark a run as running, and store its plan if it is new.

        A run id that exists is resumed. That raises `InputError` if the user has changed its datasets,
        variants, cutoffs or choice of questions, or if a stored forecast would now come out differently.
        """
        run, now = self._next_attempt(plan), self.harness.clock.now()
        self.runs.save(run)
        self.runs.clear_stop(run.run_id)
        # Nothing is working on the run, so whatever it still holds belongs to calls that were killed,
        # or to batches that are still open.
        still_open = [batch.reservation for batch in self.runs.open_batches(run.run_id)]
        self.harness.ledger.close_out(run.budget, keep=still_open)
        before = self.runs.state(run.run_id)
        names = tuple(entry.variant.name for entry in run.entries)
        title = ", ".join(name.rstrip("/").rpartition("/")[2] for name in run.order.datasets)
        created = before.created_at if before else now
        state = RunState(run.run_id, created, title, names, RunStatus.RUNNING, run.planned, "", execution)
        self.runs.set_state(state)
        return run

    def check_resume(self, plan: Plan) -> None:
        """Raise `InputError` if the plan's run exists with other options. `begin` checks more."""
        with suppress(DamagedRun):
            earlier = self.runs.find(plan.run.run_id)
            if earlier:
                resumed_run(earlier, plan, self.runs)

    def _next_attempt(self, plan: Plan) -> RunManifest:
        """Return the manifest to work under, having stored a new run's tasks or repaired an old one's."""
        try:
            earlier = self.runs.find(plan.run.run_id)
        except DamagedRun as damage:
            run = rebuilt_run(plan, self.runs, damage)
            return Recheck(run, run, self.harness, self.runs).passed()
        if earlier is None:
            require_unused_id(plan.run.run_id, self.runs)
            if plan.run.paid and not plan.run.order.fresh:
                require_not_in_open_batches(plan, self.runs)
            self.runs.save_plan(plan.run.run_id, plan.chunks, plan.answers)
            return plan.run
        run = resumed_run(earlier, plan, self.runs)
        run = replace(run, warnings=(*run.warnings, *repair_files(run, plan, self.runs)))
        return Recheck(earlier, run, self.harness, self.runs).passed()

    def _plan_for(
        self,
        variant: Variant,
        training: TrainingCutoff | None,
        timetable: Schedule,
        config: ReplayConfig,
        now: datetime,
        check_keys: bool,
    ) -> tuple[VariantPlan, list[int]]:
        """Return one variant's plan, and the positions of the cases that it may forecast."""
        cases, warnings = timetable.cases, []
        clean = [at for at, item in enumerate(cases) if not (training and training.contaminates(item.at))]
        tainted = len(cases) - len(clean)
        if training and tainted:
            if config.allow_contaminated:
                clean = list(range(len(cases)))
                warnings.append(
                    notice(
                        "contaminated_kept",
                        f"{tainted:,} forecasts get the doubt contaminated, so there is no verdict",
                        count=tainted,
                    )
                )
            elif clean:
                warnings.append(
                    notice(
                        "contaminated_left_out",
                        f"{tainted:,} forecasts were excluded, since {training.why}",
                        count=tainted,
                    )
                )
            else:
                instead = clean_alternative(variant, self.harness.models.table, [item.at for item in cases])
                raise InputError(
                    f"variant {variant.name}: all {tainted:,} questions are contaminated, since"
                    f" {training.why}. {instead}; or "
                    + flag("allow_contaminated")
                    + " runs them with that doubt",
                    field="variant",
                )
        own = with_own_settings(variant)
        answerable = [at for at in clean if can_answer(own, cases[at].case.question, cases[at].case.supplied)]
        if len(answerable) < len(clean):
            first = cases[min(set(clean) - set(answerable))].case.question.id
            problem = f"{len(clean) - len(answerable):,} questions such as {first!r:.80}: {NOTHING_TO_GO_ON}"
            if not answerable:
                raise InputError(f"variant {variant.name}: it cannot answer {problem}", field="variant")
            warnings.append(notice("unanswerable", f"left out {problem}", count=len(clean) - len(answerable)))
            clean = answerable
        chosen = [cases[at] for at in clean]
        if variant.command:
            warnings += _command_warnings(variant)
        if variant.all_models:
            self._check_models(own, config, check_keys)
        if variant.corpus:
            corpus = self.harness.researcher.corpora.get(variant.corpus)
            warnings += _corpus_warnings(corpus, variant, [item.at for item in chosen], config.live)
        elif variant.searches:
            warnings += self._search_warnings(variant, chosen, config, now, check_keys)
        self.harness.series_priors.rules  # noqa: B018 - a bad table must fail before spending

        excluded = timetable.already_resolved + len(cases) - len(clean)
        last_day = None if config.live else max(item.at for item in chosen).date()
        return VariantPlan(
            variant, variant.hash(), len(clean), excluded, 0.0, tuple(warnings), last_day=last_day
        ), clean

    def _check_models(self, variant: Variant, config: ReplayConfig, check_keys: bool) -> None:
        models = self.harness.models
        models.check(variant)
        if config.batch:
            require_batchable(variant, models)
        if check_keys:
            models.require_keys(variant)

    def _search_warnings(
        self,
        variant: Variant,
        chosen: Sequence[ScheduledCase],
        config: ReplayConfig,
        now: datetime,
        check_keys: bool,
    ) -> list[Notice]:
        """Check that a variant's searches can be made, and warn if frozen sources must stand in for them."""
        cutoff = Cutoff(None if config.live else now, policy=variant.evidence)
        searched = sum(needs_search(variant, item.case.supplied, cutoff) for item in chosen)
        if not searched:
            return []
        researcher = self.harness.researcher
        researcher.dashboards.topics  # noqa: B018 - a bad table must fail before spending
        provider = choose_provider(researcher.providers, variant.search, replay=not config.live)
        if provider and config.batch and variant.all_models:
            require_storable(provider)
        if provider or not check_keys:
            return []
        frozen = any(item.case.supplied.sources is not None for item in chosen)
        return [_without_provider(variant, searched, frozen, config.live)]


def _timetable(
    dataset: Dataset, config: ReplayConfig, trainings: Sequence[TrainingCutoff | None], now: datetime
) -> Schedule:
    """Choose the cases that a run forecasts, and their cutoffs."""

    def clean_for_all(cutoff: datetime) -> bool:
        contaminated = any(training and training.contaminates(cutoff) for training in trainings)
        return config.allow_contaminated or not contaminated

    if config.seed is not None and config.sample is None:
        raise FieldError("seed", "it chooses a sample, so give " + flag("sample") + " too")
    if config.live:
        return schedule_live(dataset.cases, config, now)
    return schedule(dataset.cases, config, now, clean_for_all)


def _command_warnings(variant: Variant) -> list[Notice]:
    keys = ", ".join(keys_in_dotenv(folder_of(variant.forecaster)))
    return [
        notice(
            "keys_in_bot",
            f"the bot's .env holds {keys}, which it could read for itself; move them elsewhere",
            keys=keys,
        )
    ] * bool(keys)


def _corpus_warnings(
    corpus: Manifest, variant: Variant, cutoffs: Sequence[datetime], live: bool
) -> list[Notice]:
    """Warn of cutoffs that lie outside a corpus's dates, and of documents that the gate will keep out."""
    first, last = corpus.days[0][0], corpus.days[-1][0]
    outside = sum(not first <= cutoff.date() <= last + timedelta(days=1) for cutoff in cutoffs)
    warnings = [
        notice(
            "outside_corpus",
            f"{outside:,} cutoffs lie outside the dates of the corpus {corpus.name}, {first} to {last}",
            count=outside,
        )
    ] * bool(outside)
    if corpus.n_dated and variant.evidence is Policy.STRICT and not live:
        unused = (
            f"{corpus.n_dated:,} documents of the corpus {corpus.name} have only a publication date, which a"
            " strict replay does not trust; evidence=dated uses them, with the doubt loose_evidence"
        )
        if corpus.n_dated == corpus.count:
            raise InputError(f"variant {variant.name}: all {unused}", field="variant")
        warnings.append(notice("corpus_only_dated", unused, count=corpus.n_dated))
    return warnings


def _without_provider(variant: Variant, searched: int, frozen: bool, live: bool) -> Notice:
    """Warn that frozen sources stand in for a missing search provider, or raise if they cannot."""
    run = "this run" if live else "a replay"
    if frozen and variant.search == "auto":
        return notice(
            "no_search",
            f"{searched:,} forecasts had no search, since no provider may be used in {run}",
            count=searched,
        )
    row = PROVIDERS.get(variant.search)
    wanted = f" (search={variant.search} needs {row.key_variable})" if row else ""
    raise InputError(
        f"variant {variant.name}: it searches, but there is no provider that {run} may use{wanted} and no"
        f" frozen sources to use instead. To go on, {NO_PROVIDER_ADVICE}",
        field="variant",
    )


def _task(item: ScheduledCase, entries: dict[int, BaseRate | None]) -> Task:
    return Task(item.case.question, item.case.supplied, item.at, item.origin, entries)


def make_chunks(tasks: Sequence[Task], variants: Sequence[Variant]) -> list[Chunk]:
    """Cut tasks into chunks. A question's horizons share paid replies, so one worker gets them all."""
    size = max(_SLOW_CHUNK if may_be_slow(variants) else _QUICK_CHUNK, math.ceil(len(tasks) / _MAX_CHUNKS))
    chunks: list[list[Task]] = [[]]
    for group in by_question(tasks):
        if len(chunks[-1]) >= size:
            chunks.append([])
        chunks[-1] += (tasks[position] for position in group)
    return [Chunk(tuple(chunk)) for chunk in chunks]


def _answer(item: ScheduledCase) -> Case:
    """Reduce a case to what the scorer needs, with the cutoff as its snapshot time."""
    case = item.case
    question = replace(case.question, rules="", background="")
    history = case.supplied.history and case.supplied.history.last(SHOWN_VALUES)
    return Case(question, Supplied(case.supplied.quote, history=history), _snapshot(item), case.resolution)


def _snapshot(item: ScheduledCase) -> datetime | None:
    """Return a case's cutoff. A live question has none, unless it belongs to a round."""
    return item.case.snapshot_at if item.origin is CutoffOrigin.LIVE else item.at


def _sources_hash(datasets: Sequence[Dataset]) -> str:
    """Hash the files that the datasets were read from, or return "" if one of them has none."""
    hashes = [dataset.source_hash for dataset in datasets]
    return digest(hashes) if all(hashes) else ""


def _prompt_hashes(variants: Sequence[Variant]) -> dict[str, str]:
    return {variant.name: digest(variant.prompt_text) for variant in variants if variant.prompt_text}


def _dataset_warnings(dataset: Dataset, config: ReplayConfig) -> list[Notice]:
    left_out = [
        notice("rows_left_out", f"{count:,} rows were left out: {why}", count=count, why=why)
        for why, count in dataset.left_out.items()
    ]
    warnings = [
        each for each in dataset.warnings if not (config.live and each.fields.get("only_for_replays"))
    ]
    return [*warnings, *left_out]
