"""The context: a forecaster's only way to the world.

Whatever comes through it has passed the gate, was reserved in the ledger, is bounded by the deadline,
is recorded in the journal and is shown in the trace. A forecaster is handed copies, so writing to them
changes nothing else.
"""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from copy import deepcopy
from datetime import datetime
from random import Random
from typing import Any, Concatenate, ParamSpec, TypeVar

from foresay.domain.errors import InputError, OutOfTime, notice
from foresay.domain.evidence import Evidence
from foresay.domain.forecast import Reason
from foresay.domain.reply import Message, Reply, StandIn
from foresay.domain.text import clip, well_formed
from foresay.domain.trace import LabelDecision, StepKind
from foresay.domain.variant import Effort, Variant
from foresay.forecasting.generation import Generation, conversation
from foresay.forecasting.priors import Priors
from foresay.forecasting.registry import shared_settings, with_own_settings
from foresay.forecasting.repeats import as_branches
from foresay.forecasting.space import space_of
from foresay.llm.calls import Prompt
from foresay.llm.chat import Tool
from foresay.llm.vendor_fetching import check_messages, checked_tools
from foresay.research.attempt import Attempt
from foresay.research.gate import copy_of
from foresay.research.given import Given
from foresay.research.queries import fitted
from foresay.research.researcher import Research, needs_search
from foresay.research.selection import best_supplied
from foresay.research.series import read_series
from foresay.runtime.event_loop import in_thread
from foresay.runtime.outside_calls import current_owner, handed_on, owned_by
from foresay.runtime.threads import spawn
from foresay.services.search.provider import MAX_URL_CHARS
from foresay.services.series.sources import SeriesName

DEFAULT_ANSWER_TOKENS = 1500
_MAX_NOTE_CHARS = 1000

T = TypeVar("T")
P = ParamSpec("P")


def _ours(method: Callable[Concatenate["Context", P], T]) -> Callable[Concatenate["Context", P], T]:
    """Mark a method that may reach a service or the store, so that this is not taken for an outside call."""

    @functools.wraps(method)
    def wrapped(self: "Context", /, *args: P.args, **keywords: P.kwargs) -> T:
        with owned_by(self._owner):
            return method(self, *args, **keywords)

    return wrapped


class Context:
    """What a forecaster may know and do while it answers one question.

    Example:
        def forecast(question, ctx):
            news = "\\n".join(item.text for item in ctx.search(question.title))
            reply = ctx.generate(f"{news}\\nGive one probability: {question.title}")
            return {"Yes": float(reply.text), "No": 1 - float(reply.text)}
    """

    def __init__(self, attempt: Attempt, given: Given, research: Research, generation: Generation) -> None:
        self._attempt = attempt
        self._given = given
        self._research = research
        self._generation = generation
        # Nobody, unless a user's forecaster began this forecast itself, outside its own context.
        self._owner = current_owner()

    # What it knows from the start.

    @property
    def today(self) -> datetime:
        """The cutoff, or the moment when a live forecast began."""
        return self._attempt.today

    @property
    def live(self) -> bool:
        """Whether this is a forecast of the future, and not a replay of the past."""
        return self._attempt.cutoff.live

    @property
    def since(self) -> datetime | None:
        """The time before which sources are dropped, if the variant sets one."""
        return self._attempt.cutoff.since

    @functools.cached_property
    def variant(self) -> Variant:
        """The settings of this forecast, with those that its forecaster declares."""
        variant = self._attempt.variant
        # Our own forecasters change no option, so they can share one copy.
        return with_own_settings(variant) if variant.is_users_own else shared_settings(variant)

    @property
    def random(self) -> Random:
        """Random numbers that are the same whenever this question is forecast, so that a run can resume."""
        return self._attempt.random

    @property
    def remaining(self) -> float:
        """The seconds that are left before the deadline."""
        return self._attempt.deadline.remaining

    @property
    def price(self) -> dict[str, float]:
        """The market's price at the cutoff, by label. It lacks any outcome that had none."""
        price = self._visible_price()
        return price.best_values if price else {}

    @property
    def prior(self) -> Any:
        """The answer of `baseline`: probabilities by label, or a `Distribution`, or None if it has none."""
        answer = space_of(Priors.of(self._attempt.question, self.figures)).prior()
        return answer and answer.probabilities

    @property
    def figures(self) -> list[Evidence]:
        """The price, the base rate and a number's history as evidence. Any of them may be missing."""
        return _copies(filter(None, (self._visible_price(), self._given.base_rate, self._given.history)))

    @property
    def evidence(self) -> list[Evidence]:
        """The sources that were supplied with the question and have passed the gate."""
        self._attempt.log.keep(self._given.sources)
        return _copies(self._given.sources)

    # Research.

    @property
    @_ours
    def searches(self) -> bool:
        """Whether `search` goes to a provider. It does not where frozen sources stand in for it."""
        attempt = self._attempt
        wanted = needs_search(attempt.variant, self._given.supplied, attempt.cutoff)
        return wanted and bool(attempt.variant.corpus or self._research.provider(attempt))

    @_ours
    def search(self, *queries: str, add_to: Sequence[Evidence] | None = None) -> list[Evidence]:
        """Search the web as it stood at the cutoff, and return the best pages, one for each site.

        It returns at most `variant.sources` pages, however many queries are given. With `add_to`, it
        returns those sources and the new ones, and the weakest of those give way. Where nothing is
        searched, it returns the best of `evidence`. A failed search is marked in the trace and finds nothing.
        A variant that sets no `search` raises `InputError`.
        """
        self._attempt.check()
        if self.variant.search == "none":
            raise InputError(
                'ctx.search needs the setting `search`: give the variant search = "auto"', field="search"
            )
        if not self.searches:
            return self.best(self.evidence) if add_to is None else list(add_to)
        earlier = None if add_to is None else _copies(add_to)
        found = self._research.search([_checked_query(query) for query in queries], earlier, self._attempt)
        self._attempt.check()
        return _copies(found)

    @_ours
    def prefetch(self, query: str) -> None:
        """Start a search in the background, so that a later `search` for it need not wait."""
        if self.searches and not self.variant.corpus:
            self._research.start(_checked_query(query), self._attempt)

    def best(self, sources: Sequence[Evidence]) -> list[Evidence]:
        """Return the best `variant.sources` of these, one for each site, and set the others aside."""
        kept, spare = best_supplied(sources, self.variant.sources, self.variant.source_priority)
        log = self._attempt.log
        log.withdraw(sources)
        log.keep(_copies(kept))
        log.rejections += [rejection for rejection in spare if rejection not in log.rejections]
        return kept

    @_ours
    def read(self, url: str) -> Evidence | None:
        """Return a web page as it stood at the cutoff, or None if no such copy can be had.

        Only public web addresses are fetched, whatever a redirect or a name's lookup says.
        """
        self._attempt.check()
        page = self._research.read(_checked_url(url), self._attempt)
        self._attempt.check()
        return page and copy_of(page)

    @_ours
    def series(self, name: str) -> Evidence | None:
        """Return a data series such as "fred:DGS10" as it stood at the cutoff, or None if it cannot be had.

        Its `text` is a short summary for a model, and its `values` are the observations by ISO date.
        `question.series` names the series that a question is about.
        """
        own = self._given.supplied.history
        if own and name == own.name:
            return self._given.history and copy_of(self._given.history)
        found = read_series(SeriesName.read(name), self._research.services.series, self._attempt)
        self._attempt.check()
        return found and copy_of(found)

    # Models.

    @_ours
    def generate(
        self,
        prompt: str | Sequence[Message],
        *,
        model: str | None = None,
        schema: dict[str, Any] | None = None,
        tools: Sequence[Tool] = (),
        sample: int | str | None = None,
        system: str = "",
        effort: Effort | None = None,
        max_tokens: int = DEFAULT_ANSWER_TOKENS,
        temperature: float | None = None,
        role: str = "call",
        cache: bool = False,
        enforce_enums: bool = True,
        stand_in: StandIn | None = None,
    ) -> Reply:
        """Ask a model, and return its reply.

        `model` must be one that the variant names; the default is its first. Equal calls in one forecast
        are separate draws, unless they give the same `sample` number. Each draw is stored, and is free when
        it is asked for again. `max_tokens` is for the answer, and room for thinking is added. `role` names
        the call in the trace. `cache` asks the vendor to cache the prompt, which pays if it is sent again;
        the first call then gets a head start. An estimate stops at the first call that it would have to buy,
        unless that call gives it a `stand_in` to go on with.

        `temperature` is left out, with a warning, where the vendor would refuse it.

        Vendors compile only a few new schemas a minute. If yours lists each question's outcomes in an `enum`,
        set `enforce_enums=False` to leave those lists out of what is sent, and check the reply yourself.

        A call that fails raises `ServiceError`. A reply that is cut off or refused raises `IncompleteReply`.
        A tool or a content block that the vendor would fetch for itself raises `InputError`.
        """
        name = self._model(model)
        if not (isinstance(max_tokens, int) and max_tokens > 0):
            raise InputError(f"generate takes max_tokens as a whole number over 0, not {max_tokens!r:.40}")
        system, turns = conversation(prompt, system)
        check_messages(turns)
        effort = effort or self.variant.effort
        if temperature is not None and not (isinstance(temperature, int | float) and 0 <= temperature <= 2):
            raise InputError(f"generate takes a temperature from 0 to 2, not {temperature!r:.40}")
        if temperature is not None and not self._generation.models.table[name].takes_temperature:
            self.warn(f"{name} takes no temperature, so it was left out", "no_temperature")
            temperature = None
        asked = Prompt(
            system,
            turns,
            deepcopy(schema),
            checked_tools(tools),
            effort,
            max_tokens,
            cache,
            enforce_enums,
            temperature,
        )
        return self._generation.ask(name, asked, sample, role, self._attempt, stand_in)

    @_ours
    def seconds_for(
        self, answer_tokens: int, model: str | None = None, effort: Effort | None = None
    ) -> float:
        """Return how long a model usually takes to think and then write an answer of this length."""
        models = self._generation.models
        return models.seconds_for(self._model(model), answer_tokens, effort or self.variant.effort)

    @_ours
    def fits(self, text: str, model: str | None = None, max_tokens: int = DEFAULT_ANSWER_TOKENS) -> bool:
        """Return whether this much text, and room for a reply, fit in a model's context."""
        return self._generation.models.fits(self._model(model), self._sized(text, max_tokens))

    @_ours
    def caches(self, text: str, model: str | None = None) -> bool:
        """Return whether the vendor would cache a prompt this long, and charge less for sending it again."""
        scope = self._attempt.journal.scope
        in_batches = scope is not None and scope.batched
        return not in_batches and self._generation.models.caches(self._model(model), self._sized(text, 0))

    def accept(
        self, reply: Reply, how: str = "", repairs: Sequence[str] = (), labels: Sequence[LabelDecision] = ()
    ) -> None:
        """Record in the trace how a reply was read. An incomplete reply then counts as answered."""
        fields = {"parse_path": how or None, "repairs": tuple(repairs), "labels": tuple(labels)}
        self._generation.annotate(reply, "answered", error=None, **fields)

    @_ours
    def reject(self, reply: Reply, why: str = "the reply held no usable answer") -> None:
        """Count a reply as a failed call. When the run is resumed, it is drawn again."""
        self._generation.annotate(reply, _note(why), error=_note(why))
        self._generation.reject(self._attempt, reply)

    # The same calls, for an async forecaster.

    async def agenerate(self, prompt: str | Sequence[Message], **options: Any) -> Reply:
        """Ask a model as `generate` does, and await its reply."""
        call = functools.partial(self.generate, prompt, **options)
        return await in_thread(
            self._generation.repeats.as_branch(call, repr((prompt, sorted(options.items()))))
        )

    async def asearch(self, *queries: str, add_to: Sequence[Evidence] | None = None) -> list[Evidence]:
        """Search as `search` does, and await the pages."""
        return await in_thread(lambda: self.search(*queries, add_to=add_to))

    async def aread(self, url: str) -> Evidence | None:
        """Read as `read` does, and await the page."""
        return await in_thread(lambda: self.read(url))

    async def aseries(self, name: str) -> Evidence | None:
        """Fetch as `series` does, and await the series."""
        return await in_thread(lambda: self.series(name))

    # Time.

    def gather(self, *functions: Callable[[], T]) -> list[T | Exception]:
        """Run functions at once, and return each one's result or error by the deadline.

        Under `--batch`, their model calls go into one batch.
        """
        return self._gather([handed_on(function) for function in as_branches(functions)])

    @_ours
    def _gather(self, functions: Sequence[Callable[[], T]]) -> list[T | Exception]:
        futures = [spawn(function) for function in functions]
        self._attempt.deadline.wait(*futures)
        outcomes: list[T | Exception] = []
        for future in futures:
            error = future.exception() if future.done() else OutOfTime("it did not finish in time")
            outcomes.append(error if isinstance(error, Exception) else future.result())
        # A stop can wait for the next call: a forecast that has all its replies should finish.
        self._attempt.check(heed_stop=False)
        return outcomes

    @_ours
    def within(self, seconds: float) -> "Context":
        """Return this context with a deadline that is at most `seconds` away."""
        return Context(self._attempt.within(seconds), self._given, self._research, self._generation)

    # The trace.

    def warn(self, text: str, code: str = "forecaster") -> None:
        """Add a warning to the trace. A program can tell it from others by its `code`."""
        self._attempt.log.warn(notice(_note(code), _note(text)))

    def degrade(self, reason: Reason | str, why: str) -> None:
        """Mark the forecast as `degraded`, with one of the documented reasons and a warning."""
        self._attempt.log.degrade(Reason(reason), _note(why))

    def note(self, text: str, probabilities: Mapping[str, float] | None = None) -> None:
        """Add a step to the trace that says what the forecaster now believes, and why."""
        with self._attempt.log.step(StepKind.BELIEF, _note(text)) as step:
            step.outcome = "noted"
            numbers = {_note(label): float(p) for label, p in (probabilities or {}).items()}
            step.probabilities = {label: p for label, p in numbers.items() if math.isfinite(p)}

    def stage(self, name: str) -> AbstractContextManager[None]:
        """Time the body of a `with` block, and show it in the trace under this name."""
        return self._attempt.log.stage(_note(name))

    def _model(self, asked: str | None) -> str:
        named = self.variant.all_models
        if not named:
            raise InputError('generate needs a model: name one in the variant, as model = "claude-sonnet-5"')
        if asked is not None and asked not in named:
            raise InputError(f"generate refuses {asked!r}, since the variant names only {', '.join(named)}")
        table = self._generation.models.table
        if not table.loaded:
            self._attempt.deadline.run(lambda: table.all, "reading the table of models")
        return asked or named[0]

    def _sized(self, text: str, max_tokens: int) -> Prompt:
        return Prompt(*conversation(text, ""), None, (), self.variant.effort, max_tokens)

    @_ours
    def _visible_price(self) -> Evidence | None:
        hidden = not (self.variant.is_reference or self.variant.show_price)
        return None if hidden else self._given.price


def attempt_of(ctx: Context) -> Attempt:
    """Return the attempt behind a context, for our own code that supervises a forecaster."""
    return ctx._attempt


def _copies(items: Iterable[Evidence]) -> list[Evidence]:
    return [copy_of(item) for item in items]


def _note(text: object) -> str:
    return clip(well_formed(str(text)), _MAX_NOTE_CHARS)


def _checked_query(query: str) -> str:
    if not isinstance(query, str) or not query.strip():
        raise InputError(f"search takes text, not {query!r:.80}")
    return fitted(well_formed(query))


def _checked_url(url: str) -> str:
    if not isinstance(url, str) or not 0 < len(url.strip()) <= MAX_URL_CHARS:
        raise InputError(f"read takes a URL of at most {MAX_URL_CHARS:,} characters, not {url!r:.80}")
    return well_formed(url).strip().partition("#")[0]
