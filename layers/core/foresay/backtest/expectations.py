"""Works out which searches and model calls a variant of `panel` or `agent` may make for a question."""

from collections.abc import Iterator
from dataclasses import replace

from foresay.backtest.purchases import Call, Purchases, Search
from foresay.backtest.records import RunManifest, Task
from foresay.domain.cutoff import Cutoff, Policy
from foresay.domain.evidence import Evidence
from foresay.domain.question import Question
from foresay.domain.records import digest
from foresay.domain.variant import Variant
from foresay.forecasting import estimate
from foresay.forecasting.estimate import ExpectedCall
from foresay.forecasting.forecasters.agent import workload
from foresay.forecasting.harness import Harness
from foresay.forecasting.prompt import FULL_LENGTH, typical_answer_tokens
from foresay.forecasting.sampling import price_decides, price_replaces_answer, rounds
from foresay.forecasting.tools import LOOKUPS_IN_A_STEP
from foresay.llm.models import Model
from foresay.research.gate import admit_quote, takes_snippets
from foresay.research.researcher import needs_search
from foresay.research.searching import WIDEST_COUNT, choose_provider, first_count
from foresay.services.search.table import PROVIDERS
from foresay.storage.ledger import micros

_ASSUMED_PROVIDER = PROVIDERS["tavily"]

# The settings that do not change a request. Any other, even one added later, is assumed to change it.
_CALIBRATION = ("pool", "shrink", "extremize", "price_weight", "abstain_below", "fitted_through", "floor")
_NOT_IN_FORECAST = (*_CALIBRATION, "timeout_s", "search", "planner_model")
_NOT_IN_TRIAL = (*_NOT_IN_FORECAST, "trials", "adaptive", "model", "binary_model", "fallback_model")
_ONLY_IN_TRIAL = ("prompt_text", "reply", "effort", "show_price", "price_lookup", "base_rate", "history")

# How often `adaptive` draws again in 637 published sets of trials, by five models, beside an open price.
_SECOND_BESIDE_A_PRICE, _THIRD_BESIDE_A_PRICE, _THIRD_WITHOUT_A_PRICE = 0.27, 0.14, 0.2
# The longest source is about twice the typical one.
_LONGEST_PROMPT = 2
_AGENT_TOOL_TOKENS = 1000
# `panel` caches a prompt only if two replies fit, one after the other, in what research leaves.
_REPLIES_TO_CACHE = 4


def can_be_priced(variant: Variant) -> bool:
    """Return False if a variant may spend money through a forecaster whose calls cannot be known."""
    return not variant.paid or variant.forecaster_name in ("panel", "agent")


def may_share_replies(variant: Variant, other: Variant) -> bool:
    """Return whether two variants differ only in how many replies they draw and what they do with them."""
    ignored = (*_CALIBRATION, "timeout_s", "trials", "adaptive", "source_hash")
    return bool(variant.all_models) and variant.hash(*ignored) == other.hash(*ignored)


class Expectations:
    """Lists what one variant of a run may buy for each task."""

    def __init__(self, run: RunManifest, entry: int, harness: Harness, *, keys_are_here: bool = True) -> None:
        """Prepare to price a variant. Without `keys_are_here`, a stack is taken to hold the search key."""
        self.variant = variant = run.entries[entry].variant
        self._entry, self._config, self._models = entry, run.order, harness.models
        provider = choose_provider(harness.researcher.providers, variant.search, replay=not run.order.live)
        assumed = None if keys_are_here else PROVIDERS.get(variant.search, _ASSUMED_PROVIDER)
        self._provider = provider.row if provider else assumed
        self._stores_searches = provider.storable if provider else True

        # What a run saw of today's web serves no other run, and `--fresh` reuses no other run's replies.
        sees_today = run.order.live or variant.evidence is Policy.HINDSIGHT
        self._search_scope = run.run_id if sees_today else ""
        self._reply_scope = run.run_id if sees_today or run.order.fresh else ""
        self._model_keys = {name: _model_key(harness.models.table[name]) for name in variant.all_models}
        self.settings = _key(variant.hash(*_NOT_IN_FORECAST), self._model_keys, variant.search == "none")
        """Variants with the same value make the same calls, given the same search results."""
        searcher = (
            self._provider and self._provider.name,
            self._model_keys.get(variant.research_model or ""),
        )
        self._trial_settings = _key(variant.hash(*_NOT_IN_TRIAL), variant.search == "none")
        self._research_settings = _key(variant.hash(*_NOT_IN_TRIAL, *_ONLY_IN_TRIAL), searcher)
        window = (variant.evidence, variant.since, variant.window_days)
        self._search_settings = _key(searcher[0], first_count(variant.sources), window)

    def purchases(self, task: Task) -> Purchases:
        """Return what the variant's forecast of this task may pay for."""
        variant, question = self.variant, task.question.across_horizons()
        cutoff = Cutoff(None if self._config.live else task.as_of, task.as_of_origin, variant.evidence)
        searching = bool(self._provider) and needs_search(variant, task.supplied, cutoff)
        # A question with several horizons is about a series, whose prior all of them share.
        rate = task.entries[self._entry] if variant.base_rate and len(question.horizons) < 2 else None
        research = searching and self._research_settings
        asking = _key(self.settings, research, rate, self._reply_scope)
        # A forecast that a looked-up price decided has bought nothing for the variants that do ask.
        key = _key(asking, variant.price_weight == 1)
        labels, price = question.labels, self._price(task, cutoff)
        shown = price if variant.show_price else {}
        if price_replaces_answer(variant, labels, price) or price_decides(variant, labels, shown):
            return Purchases(key, skipped=True)
        if variant.forecaster_name == "agent":
            searches, calls = self._agent(asking, question, task, searching)
        else:
            priced = len(shown) == len(labels)
            searches, calls = self._panel(rate, question, task, searching, priced)
        if searches and not takes_snippets(cutoff) and first_count(variant.sources) < WIDEST_COUNT:
            # It is sent only when too few of the first search's pages were archived.
            like = f"{self._research_settings}/wider"
            searches.append(Search(like, self._search_micros(WIDEST_COUNT), 0, like))
        if not self._stores_searches:
            searches = [replace(each, key=_key(each.key, variant.name, question.id)) for each in searches]
            key = _key(key, variant.name, question.id)
        return Purchases(key, tuple(searches), tuple(calls))

    def _price(self, task: Task, cutoff: Cutoff) -> dict[str, float]:
        """Return the supplied price, if it passes the gate. One to be looked up is not known yet."""
        quote = task.supplied.quote
        verdict = admit_quote(quote, cutoff, task.as_of) if quote else None
        return verdict.best_values if isinstance(verdict, Evidence) else {}

    def _panel(
        self, rate: object, question: Question, task: Task, searching: bool, priced: bool
    ) -> tuple[list[Search], list[Call]]:
        count, sizes = estimate.panel_calls(
            self.variant, question, task.supplied, self._models.table, searching
        )
        research = self._research_settings
        searches = self._searches(_key(research, self._reply_scope), research, count, count)
        calls = [
            self._call(_key(research, size.role, self._reply_scope), size, searching)
            for size in sizes
            if size.role != "trial"
        ]
        prompt = _key(self._trial_settings, searching and research, rate, self._reply_scope)
        trials = self._trials(prompt, sizes[len(calls) :], question, searching, priced)
        return searches, [*calls, *trials]

    def _trials(
        self, prompt: str, sizes: list[ExpectedCall], question: Question, searching: bool, priced: bool
    ) -> Iterator[Call]:
        models = [self._model_keys[size.model.id] for size in sizes]
        numbers = max(1, len(question.labels) - 1) * max(1, len(question.horizons))
        chances = _trial_chances(self.variant, priced, numbers)
        for at, size in enumerate(sizes):
            # Draws are numbered for each model, as `panel` numbers them.
            model, trial = models[at], at * self.variant.trials // len(sizes)
            call = self._call(_key(prompt, model, models[:at].count(model)), size, searching)
            if chances[trial] < 1:
                like = f"{self.settings}/trial {trial} of {numbers} numbers, priced={priced}"
                call = replace(call, chance=chances[trial], like=like)
            if models.count(model) > 1 and self._may_cache(size, question):
                call = replace(call, cached_by=_key(prompt, model, 0))
            yield call

    def _may_cache(self, size: ExpectedCall, question: Question) -> bool:
        if self._config.batch or size.model.cache_read_factor == 1:
            return False
        variant = self.variant
        tokens = typical_answer_tokens(question, variant, FULL_LENGTH)
        reply_s = self._models.seconds_for(size.model.id, tokens, variant.effort)
        return not variant.timeout_s or variant.timeout_s > _REPLIES_TO_CACHE * reply_s

    def _agent(
        self, key: str, question: Question, task: Task, searching: bool
    ) -> tuple[list[Search], list[Call]]:
        """List an agent's steps, each of which reads the whole conversation so far."""
        variant, work = self.variant, workload(self.variant)
        searches = self._searches(key, self.settings, work.most_searches * searching, work.typical_searches)
        # It opens with the prompt of one of `panel`'s trials, and its tools.
        _, (trial,) = estimate.panel_calls(variant, question, task.supplied, self._models.table, searching)
        opening = replace(trial, role="agent", read=trial.read + _AGENT_TOOL_TOKENS)
        # A lookup that is no search gives one page or series.
        found = (variant.sources if searching else 1) * estimate.SOURCE_TOKENS
        usual_step = found + round(trial.answer * estimate.ANSWER_SHARE)
        longest_step = LOOKUPS_IN_A_STEP * (found + trial.answer)
        caches = not self._config.batch and trial.model.cache_read_factor < 1
        calls = []
        for step in range(work.most_calls):
            size = replace(opening, read=opening.read + step * usual_step)
            call = replace(
                self._call(_key(key, "step", step), size, searching),
                most_read=_LONGEST_PROMPT * (opening.read + step * longest_step),
                most_written=replace(size, answer=LOOKUPS_IN_A_STEP * trial.answer).most_written,
                cached_by=_key(key, "step", max(0, step - 1)) if caches else "",
                cached_share=1 - usual_step / size.read,
            )
            like = f"{self.settings}/step {step}"
            calls.append(replace(call, chance=step < work.typical_calls, like=like) if step else call)
        return searches, calls

    def _searches(self, key: str, settings: str, most: int, typical: int) -> list[Search]:
        """List the search for the title, which any variant may share, and then those that a model words."""
        price = self._search_micros(first_count(self.variant.sources))
        title = Search(_key(self._search_settings, self._search_scope), price)
        worded = [
            Search(_key(key, at), price, at < typical, f"{settings}/search {at}") for at in range(1, most)
        ]
        return [title, *worded] if most else []

    def _call(self, key: str, size: ExpectedCall, searching: bool) -> Call:
        kind = f"{size.role}, {size.effort} effort, {self.variant.reply}, searching={searching}"
        return Call(key, size, kind, _LONGEST_PROMPT * size.read, size.most_written)

    def _search_micros(self, hits: int) -> int:
        return micros(self._provider.usd(hits)) if self._provider else 0


def _trial_chances(variant: Variant, priced: bool, numbers: int) -> list[float]:
    """Return the chance that each trial is drawn, when an answer holds this many separate probabilities.

    The largest gap decides, so each of them is taken as one more chance to disagree.
    """
    again = [_SECOND_BESIDE_A_PRICE, _THIRD_BESIDE_A_PRICE] if priced else [_THIRD_WITHOUT_A_PRICE]
    chances: list[float] = []
    for drawn, chance in zip(rounds(variant, priced=priced), [1.0, *again], strict=False):
        chances += [1 - (1 - chance) ** numbers] * (drawn - len(chances))
    return chances


def _model_key(model: Model) -> str:
    """Identify a model by what decides its replies. Its price does not."""
    sampling = (model.effort, model.json_schema, model.temperature, model.extra, model.max_tokens)
    return _key(model.id, model.provider, model.base_url, sampling)


def _key(*parts: object) -> str:
    # It need only tell apart the purchases for one question.
    return digest(*parts)[:12]
