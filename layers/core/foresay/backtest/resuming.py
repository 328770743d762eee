"""Decides whether a stored run may go on under a new plan, and repairs its damaged files.

A change that the user made is refused, since one run must answer one question. A change that came with a
release of Foresay is a warning, and the run goes on with the tasks and settings that it stored. To tell them
apart, a plan records which settings came from a built-in variant, and which from the user's tables.
A user's code is judged by what it forecasts, in `rechecking.py`.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime

from foresay.backtest.records import Chunk, Plan, RunManifest, Task, VariantPlan
from foresay.backtest.store import DamagedRun, RunStore
from foresay.domain.cutoff import CutoffOrigin
from foresay.domain.errors import FieldError, InputError, Notice, notice
from foresay.domain.question import Case
from foresay.domain.records import digest
from foresay.domain.variant import Variant
from foresay.forecasting.commands import data_in
from foresay.forecasting.harness import Harness
from foresay.forecasting.registry import folder_of, with_own_settings
from foresay.forecasting.variants import PROMPTS, VariantFiles, built_in, resolve_settings
from foresay.storage.text_files import decode_settings, packaged_text, read_toml, user_table

SOURCES = "sources"
"""The key in a run's fingerprint of its files' hashes. The first release did not store it."""
_CODE = ("forecaster", "source_hash")
_SELECTION = ("questions", "cutoff or --limit", "--allow-contaminated")
_SELECTING_OPTIONS = {
    "--where filter": ("where",),
    "--sample or --seed": ("sample", "seed"),
    "cutoff or --limit": ("as_of", "lead", "limit", "include_open"),
    "--allow-contaminated": ("allow_contaminated",),
}

# These change a model's requests. Its price, key or speed may be corrected in the middle of a run.
_MODEL_SETTINGS = (
    "provider",
    "base_url",
    "trained_through",
    "context_tokens",
    "effort",
    "json_schema",
    "max_tokens",
    "temperature",
    "extra",
)
_NEVER_INHERITED = {"name", "description", "prompt_text", "source_hash"}


def resumed_run(earlier: RunManifest, plan: Plan, runs: RunStore) -> RunManifest:
    """Return the manifest of a run's next attempt, or raise an `InputError` that names what has changed."""
    run = plan.run
    changed = _users_change(earlier, plan, runs)
    if changed:
        raise FieldError(
            "run_id",
            f"run {run.run_id} was made with another {changed}, so it cannot be resumed; choose a new run id",
        )
    entries = tuple(_resumed_entry(*pair) for pair in zip(earlier.entries, run.entries, strict=True))
    return replace(
        earlier,
        order=run.order,
        entries=entries,
        warnings=tuple(dict.fromkeys([*earlier.warnings, *_our_changes(earlier, run)])),
        attempt=earlier.attempt + 1,
    )


def _resumed_entry(old: VariantPlan, new: VariantPlan) -> VariantPlan:
    """Return a variant's stored plan, with its forecaster's code as it is now and where it is now.

    It keeps its first hash, by which the journal knows the replies that its forecasts have read.
    """
    old = replace(old, data_hash=new.data_hash)
    if old.variant_hash == new.variant_hash:
        return replace(old, variant=new.variant)
    code = {name: getattr(new.variant, name) for name in _CODE} if new.variant.is_users_own else {}
    return replace(old, variant=old.variant.model_copy(update=code))


def require_unused_id(run_id: str, runs: RunStore) -> None:
    """Raise `InputError` if an id has no manifest, but a run that had it has left its work in the store."""
    if any(runs.stored_forecasts(run_id)) or runs.open_batches(run_id):
        raise FieldError(
            "run_id",
            f"{runs.location(run_id, 'run.json')} is gone, but the store still holds the work of run"
            f" {run_id}, which may have been made differently; a new run id reuses its replies",
        )


def _users_change(earlier: RunManifest, plan: Plan, runs: RunStore) -> str | None:
    """Return the name of the first thing that the user has changed, or None if there is none."""
    run = plan.run
    if earlier.order.live != run.order.live:
        return f"command, `foresay {earlier.order.command}`"
    if [each.variant.name for each in earlier.entries] != [each.variant.name for each in run.entries]:
        return f"variant or order of variants ({', '.join(each.variant.name for each in earlier.entries)})"
    for old, new in zip(earlier.entries, run.entries, strict=True):
        settings = _users_settings(old, new, _same_release(earlier, run))
        if settings:
            return f"variant ({new.variant.name} differs in {', '.join(settings)})"
    if earlier.order.fresh != run.order.fresh:
        return "choice of --fresh"
    # Another spelling of an option is no change, as long as it chooses the same questions.
    if not _same_selection(earlier, run):
        for name, options in _SELECTING_OPTIONS.items():
            if any(getattr(earlier.order, option) != getattr(run.order, option) for option in options):
                return name
    if _same_cases(earlier, run) or _same_files(earlier, run):
        return None
    # Across releases, other cases may be the same rows read in a new way.
    return "dataset" if _same_release(earlier, run) or not _same_facts(earlier, plan, runs) else None


def _users_settings(old: VariantPlan, new: VariantPlan, same_release: bool) -> list[str]:
    """Return the settings in which a variant differs, apart from those that Foresay itself supplies."""
    ours = set(new.inherited)
    if same_release:
        # A setting that is inherited now may be one that the user has deleted.
        ours &= {"prompt_text"}
    if old.variant.prompt != new.variant.prompt:
        ours.discard("prompt_text")
    words = {"prompt_text": "its prompt", "source_hash": "its forecaster"}
    return [words.get(name, name) for name in _differences(old.variant, new.variant) if name not in ours]


def _differences(old: Variant, new: Variant) -> list[str]:
    """Return the settings that differ. A user's code does not count, nor where a file is kept."""
    ignored = {"description", "prompt", "history", *(_CODE if old.is_users_own and new.is_users_own else ())}
    before, after = dict(old), dict(new)
    differing = [
        name for name in before | after if name not in ignored and before.get(name) != after.get(name)
    ]
    return differing + ["history"] * (len(old.history) != len(new.history))


def _our_changes(earlier: RunManifest, run: RunManifest) -> list[Notice]:
    """Return a warning about what a release has changed since the run began, if anything."""
    pairs = zip(earlier.entries, run.entries, strict=True)
    changes = {
        "its prompts": not run.prompt_hashes.items() <= earlier.prompt_hashes.items(),
        "a built-in variant": any(
            set(_differences(a.variant, b.variant)) - {"prompt_text"} for a, b in pairs
        ),
        "how it reads the dataset": not (_same_cases(earlier, run) and _same_selection(earlier, run)),
    }
    named = [what for what, changed in changes.items() if changed]
    if not named and _same_release(earlier, run):
        return []
    return [
        notice(
            "foresay_changed",
            f"Foresay has changed {' and '.join(named) or 'its code'} since this run began with version"
            f" {earlier.code_version}. The run keeps its finished forecasts and its stored questions and"
            " settings, but later forecasts may be made a little differently",
            since=earlier.code_version,
        )
    ]


def _same_release(earlier: RunManifest, run: RunManifest) -> bool:
    return SOURCES in earlier.fingerprint and earlier.code_version == run.code_version


def _same_cases(earlier: RunManifest, run: RunManifest) -> bool:
    return list(earlier.dataset_hashes.values()) == list(run.dataset_hashes.values())


def _same_files(earlier: RunManifest, run: RunManifest) -> bool:
    return bool(run.fingerprint[SOURCES]) and earlier.fingerprint.get(SOURCES) == run.fingerprint[SOURCES]


def _same_selection(earlier: RunManifest, run: RunManifest) -> bool:
    return all(earlier.fingerprint.get(key) in (None, run.fingerprint[key]) for key in _SELECTION)


def _same_facts(earlier: RunManifest, plan: Plan, runs: RunStore) -> bool:
    """Return whether the stored run and the plan agree on all that a dataset states outright.

    A damaged file cannot be compared, and is left to `repair_files`.
    """
    planned = {_task_key(task): task for task in _tasks(plan.chunks)}
    stored: list[Task] = []
    for number in earlier.chunk_numbers:
        with suppress(DamagedRun):
            stored += runs.chunk(earlier.run_id, number).tasks
    if not all(_same_task(task, planned.get(_task_key(task))) for task in stored):
        return False
    try:
        return _results(runs.answers(earlier.run_id).cases) == _results(plan.answers.cases)
    except DamagedRun:
        return True


def _task_key(task: Task) -> tuple[str, datetime | None]:
    is_live = task.as_of_origin is CutoffOrigin.LIVE
    return task.question.id, task.question.due if is_live else task.as_of


def _same_task(old: Task, new: Task | None) -> bool:
    """Compare two tasks, leaving out what a reader works out, such as a shape or the price of a book."""
    if new is None or (old.question.labels, old.question.scale) != (new.question.labels, new.question.scale):
        return False
    if old.supplied.history != new.supplied.history:
        return False
    # The wording of a round's questions is put together by the reader.
    if not new.question.due and _wording(old) != _wording(new):
        return False
    before, after = old.supplied.quote, new.supplied.quote
    return not (before and after) or bool(after.books) or before.prices == after.prices


def _wording(task: Task) -> tuple[object, ...]:
    sources = [(source.url, source.text) for source in task.supplied.sources or ()]
    return task.question.title, task.question.rules, sources


def _results(cases: Iterable[Case]) -> set[str]:
    return {
        digest(
            case.question.id,
            case.snapshot_at,
            case.resolution and (sorted(case.resolution.results.items()), case.resolution.value),
        )
        for case in cases
    }


def _tasks(chunks: Sequence[Chunk]) -> Iterator[Task]:
    return (task for chunk in chunks for task in chunk.tasks)


def repair_files(run: RunManifest, plan: Plan, runs: RunStore) -> list[Notice]:
    """Rebuild a resumed run's damaged chunks and answers from the plan, and return a warning for each."""
    damaged = list(_damaged_files(run, runs))
    if not damaged:
        return []
    if len(run.chunk_numbers) != len(plan.chunks) or not _forecasts_fit(plan, runs):
        raise DamagedRun(f"{damaged[0].location} is damaged, and cannot be rebuilt; choose a new run id")
    runs.save_plan(run.run_id, plan.chunks, plan.answers)
    return list(map(_rebuilt, damaged))


def rebuilt_run(plan: Plan, runs: RunStore, damage: DamagedRun) -> RunManifest:
    """Return a manifest in place of a damaged one, if the plan fits what the run has stored."""
    run = plan.run
    made = list(runs.stored_forecasts(run.run_id))
    hashes = [entry.variant_hash for entry in run.entries]
    same_variants = all(hashes[slot.entry : slot.entry + 1] == [each.variant_hash] for slot, each, _ in made)
    if not (same_variants and _forecasts_fit(plan, runs) and _same_facts(run, plan, runs)):
        raise DamagedRun(f"{damage.location} is damaged; only the command that began the run can rebuild it")
    runs.save_plan(run.run_id, plan.chunks, plan.answers)
    attempt = max((attempt for _, _, attempt in made), default=1) + 1
    # What its tables said was lost with the manifest.
    entries = tuple(replace(entry, tables=None) for entry in run.entries)
    return replace(run, entries=entries, warnings=(*run.warnings, _rebuilt(damage)), attempt=attempt)


def _rebuilt(damage: DamagedRun) -> Notice:
    return notice("file_rebuilt", f"{damage.location} was damaged, and has been rebuilt")


def _damaged_files(run: RunManifest, runs: RunStore) -> Iterator[DamagedRun]:
    for number in run.chunk_numbers:
        try:
            runs.chunk(run.run_id, number)
        except DamagedRun as error:
            yield error
    try:
        runs.answers(run.run_id)
    except DamagedRun as error:
        yield error


def _forecasts_fit(plan: Plan, runs: RunStore) -> bool:
    """Return whether each stored forecast's slot is given to the same question and variant by the plan."""
    places = {
        (number, position, entry): task.question.id
        for number, chunk in enumerate(plan.chunks)
        for position, task in enumerate(chunk.tasks)
        for entry in task.entries
    }
    return all(
        places.get((slot.chunk, slot.task, slot.entry)) == forecast.id
        for slot, forecast, _ in runs.stored_forecasts(plan.run.run_id)
    )


def table_settings(
    variant: Variant, harness: Harness, runs: RunStore, last_day: date | None
) -> dict[str, str]:
    """Return a digest of each table's setting that a variant depends on, by its name in a message.

    A corpus counts up to `last_day`, the last cutoff of a replay, so it may go on growing after that.
    """
    settings: dict[str, object] = {
        f"{setting} of {name} in models.toml": getattr(harness.models.table[name], setting)
        for name in variant.all_models
        for setting in _MODEL_SETTINGS
    }
    if not variant.is_reference or with_own_settings(variant).needs_base_rates:
        settings["priors.toml"] = user_table(runs.store.blobs, "priors.toml")
    if variant.searches and not variant.corpus:
        settings["dashboards.toml"] = user_table(runs.store.blobs, "dashboards.toml")
    digests = {name: digest(repr(value))[:12] for name, value in settings.items()}
    if variant.corpus and last_day:
        state = harness.researcher.corpora.get(variant.corpus).state(last_day)
        digests[f"the corpus {variant.corpus} up to {last_day}"] = state
    return digests


def changed_setting(entry: VariantPlan, harness: Harness, runs: RunStore) -> str | None:
    """Return the name of a setting that is not what a run recorded for this variant, or None."""
    now = table_settings(entry.variant, harness, runs, entry.last_day)
    return next((name for name, was in (entry.tables or {}).items() if now.get(name, was) != was), None)


def inherited_settings(variant: Variant, files: VariantFiles) -> tuple[str, ...]:
    """Return the settings that a variant takes unchanged from a built-in variant or a built-in prompt."""
    inherited = []
    if variant.prompt in PROMPTS:
        ours = packaged_text("foresay.forecasting", f"prompts/{variant.prompt}.txt")
        inherited += ["prompt_text"] * (variant.prompt_text == ours)
    parent_name, stated = _parent(variant.name.partition(":")[0], files)
    if parent_name in built_in():
        parent = resolve_settings({"name": parent_name, "extends": parent_name}, files)
        theirs, ours_now = dict(with_own_settings(parent)), dict(with_own_settings(variant))
        names = [name for name in theirs if name not in _NEVER_INHERITED | stated]
        inherited += [name for name in names if theirs[name] == ours_now.get(name)]
    return tuple(inherited)


def _parent(base: str, files: VariantFiles) -> tuple[str, set[str]]:
    """Return the name of the variant that `base` is or extends, and the settings that its file states."""
    if base in built_in():
        return base, set()
    with suppress(InputError):
        table = read_toml(decode_settings(files.read(base) or b"", base), base)
        # The settings may stand under one heading.
        for settings in (table, *table.values()):
            if isinstance(settings, dict) and "extends" in settings:
                return str(settings["extends"]), set(settings)
    return "", set()


def data_hash(variant: Variant) -> str:
    """Return a digest of the data that a command's code names, or "" for any other variant."""
    files = data_in(folder_of(variant.forecaster)) if variant.command else []
    return (
        digest([(file.name, hashlib.sha256(file.read_bytes()).hexdigest()) for file in files])
        if files
        else ""
    )
