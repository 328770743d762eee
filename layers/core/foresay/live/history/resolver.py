"""Finds the results of live questions on the arena, Metaculus or Kalshi, or at the shadow set's sources."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from foresay.datasets.cases import abbreviate, is_either_or, results_of
from foresay.datasets.cells import read_truth
from foresay.domain.errors import FatalError, FieldError, InputError, ServiceError, notice
from foresay.domain.names import matching_label
from foresay.domain.question import Question, Resolution, Result
from foresay.domain.text import clip
from foresay.domain.times import Clock, iso
from foresay.live.history.entries import BY_HAND, LiveForecast, OpenQuestion
from foresay.live.history.store import LiveHistory
from foresay.live.job_report import Alarm, ItemState, JobItem, JobReport
from foresay.live.metaculus.posts import Asked, post_id_of, questions_in
from foresay.live.shadow.generator import CALL_S, Feeds
from foresay.live.shadow.questions import ShadowQuestions
from foresay.live.shadow.resolver import ShadowResolver
from foresay.runtime.deadline import Deadline
from foresay.services import arena, metaculus
from foresay.services.http import checking_reply_form
from foresay.services.markets import kalshi_results

# A source that fails this often in a row is down, and is left until the next pass.
_MAX_FAILURES = 3


@dataclass
class LiveResolver:
    """Looks up and stores the results of open questions, and updates the live scores."""

    history: LiveHistory
    questions: ShadowQuestions
    feeds: Feeds
    arena: arena.Arena
    kalshi: kalshi_results.KalshiResults
    clock: Clock
    metaculus: metaculus.Metaculus

    def run(self) -> JobReport:
        """Look up every open question once, then update the scores."""
        report = JobReport()
        self.resolve(self.due(report), report)
        self.refresh()
        return report

    def due(self, report: JobReport) -> list[OpenQuestion]:
        """List the open questions that have a source to ask.

        Those whose horizon is still ahead are included, since markets can settle early.
        """
        events = self.history.sweep()
        unsourced = sum(not _source(event.question) for event in events)
        if unsourced:
            report.warn(
                notice(
                    "no_result_source",
                    f"{unsourced:,} open questions name no Kalshi ticker, so they can only be resolved by"
                    " hand; `foresay shadow list` shows their keys",
                    count=unsourced,
                )
            )
        return [event for event in events if _source(event.question)]

    def resolve(
        self, events: Sequence[OpenQuestion], report: JobReport, listed: Mapping[str, Asked] | None = None
    ) -> None:
        """Look up and store each result, one at a time because free services throttle bursts.

        `listed` holds the questions of Metaculus that have just been read, and need no call.
        """
        shadow_resolver, failures = ShadowResolver(self.feeds, self.clock.now()), Counter[str]()

        def step(event: OpenQuestion) -> JobItem:
            source = _source(event.question)
            if failures[source] >= _MAX_FAILURES:
                return JobItem(event.name, ItemState.NOT_RUN, f"{source} is failing")
            try:
                resolution = self._look_up(event.question, shadow_resolver, listed or {})
            except (ServiceError, FatalError) as error:
                failures[source] += 1
                if isinstance(error, FatalError):
                    report.set_alarm(Alarm(error.code, str(error), ends_pass=False))
                return JobItem(event.name, ItemState.FAILED, str(error))
            failures[source] = 0
            if not resolution:
                return JobItem(event.name, ItemState.OPEN)
            if not self.history.settle(event, resolution):
                return JobItem(event.name, ItemState.SKIPPED, "it was resolved meanwhile")
            return _resolved_item(event.name, event.question, resolution)

        report.run_each(events, step, workers=1)

    def by_hand(
        self, name: str, winners: Sequence[str] | None, known_at: datetime | None, *, replace: bool = False
    ) -> JobItem:
        """Store a result that an operator entered, for the question with that key or id.

        If `winners` is None, the question is void. Forecasts made from `known_at` on are not scored.
        """
        entry, now = self._find(name), self.clock.now()
        question, earlier = entry.question, self.history.result(entry.key)
        if earlier and earlier.origin == BY_HAND and not replace:
            raise InputError(f"{name}: is already resolved by hand; --replace corrects that", field="key")
        if known_at and known_at > now:
            raise FieldError("known_at", f"{iso(known_at)} is in the future")
        truth = _truth(question, winners)
        # A correction must not let in the forecasts that the earlier result kept out.
        known_at = known_at or (earlier.known_at if earlier else now)
        resolution = dataclasses.replace(
            truth, known_at=known_at, closed_at=earlier.closed_at if earlier else None, origin=BY_HAND
        )
        self.history.settle(entry, resolution)
        self.refresh()
        return _resolved_item(f"{question.id}~{entry.key}", question, resolution)

    def refresh(self) -> None:
        """Recompute and store each variant's live scores."""
        from foresay.live.history.scores import refresh_skill

        refresh_skill(self.history, self.clock.now())

    def _look_up(
        self, question: Question, shadow_resolver: ShadowResolver, listed: Mapping[str, Asked]
    ) -> Resolution | None:
        deadline = Deadline(CALL_S)
        if question.source == arena.SERVICE:
            return self.arena.resolution(question.id, question.labels, deadline)
        if question.source == metaculus.SERVICE:
            with checking_reply_form(metaculus.SERVICE):
                asked = listed or {
                    each.name: each for each in questions_in(self.metaculus.post(post_id_of(question)))
                }
                return asked[question.id].resolution(question, self.clock.now())
        if question.market.kalshi:
            return self.kalshi.resolution(question.market.kalshi, question, deadline)
        shadow = self.questions.get(question.id)
        return shadow_resolver.resolution(shadow, deadline) if shadow else None

    def _find(self, reference: str) -> LiveForecast:
        """Return a forecast of the one question that has this key, id or "id~key" name."""
        found = {
            entry.key: entry
            for entry in self.history.entries()
            if reference in (entry.key, entry.question.id, f"{entry.question.id}~{entry.key}")
        }
        if reference in found or len(found) == 1:
            return found.get(reference) or found.popitem()[1]
        choices = abbreviate([f"{key} ({entry.question.title[:60]})" for key, entry in found.items()], 10)
        problem = f"names several questions; give a key: {choices}" if found else "names no live question"
        raise InputError(f"{reference[:200]!r}: {problem}", field="key")


def _source(question: Question) -> str:
    """Return the service that knows the question's result, or "" if there is none."""
    return question.source or (kalshi_results.SERVICE if question.market.kalshi else "")


def _truth(question: Question, winners: Sequence[str] | None) -> Resolution:
    """Read what an operator entered: the winners or the value. None means void."""
    if winners is None:
        return Resolution(dict.fromkeys(question.labels, Result.VOID), None)
    truth = read_truth(winners, question) if question.scale else Resolution(_results(question, winners), None)
    if not truth:
        raise FieldError("winner", "give the value that came true")
    return truth


def _results(question: Question, winners: Sequence[str]) -> dict[str, Result]:
    matched = {matching_label(winner, question.labels) for winner in winners}
    if None in matched:
        raise FieldError("winner", f"each must be one of {abbreviate(question.labels, 20)}")
    shape = question.shape
    at_most_one = shape.limits_sum and shape.winners == 1 and not shape.guessed
    if (at_most_one and len(matched) > 1) or (is_either_or(question) and not matched):
        raise FieldError("winner", f"exactly one of {abbreviate(question.labels, 20)} wins")
    return results_of(filter(None, matched), question.labels)


def _resolved_item(name: str, question: Question, resolution: Resolution) -> JobItem:
    if resolution.is_void:
        return JobItem(name, ItemState.VOID)
    return JobItem(name, ItemState.RESOLVED, clip(resolution.describe(question.scale), 200))
