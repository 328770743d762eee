"""Forecasts a Metaculus tournament's open questions, once each, and collects their results.

What was already forecast is read from the site, so a pass from an empty store sends and buys nothing twice.
A skipped question scores 0 there and a weak forecast scores less, so a fallback or a guess is never sent.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from foresay.domain.errors import FatalError, ServiceError
from foresay.domain.forecast import Forecast, Status, knows_nothing
from foresay.domain.question import Supplied
from foresay.domain.text import clip
from foresay.domain.times import Clock
from foresay.domain.trace import Origin
from foresay.domain.variant import Variant
from foresay.live.history.resolver import LiveResolver
from foresay.live.job_report import WORKERS, Alarm, ItemState, JobItem, JobReport, status_detail
from foresay.live.leases import Checkpoint, Inputs, Lease
from foresay.live.metaculus.posts import Asked, forecast_item, questions_in
from foresay.live.venue import Venue, VenueLoop
from foresay.services.http import checking_reply_form
from foresay.services.metaculus import SERVICE, Json, Metaculus, QuestionClosed

_MOST_LINKS = 20


@dataclass
class MetaculusVenue(Venue[Asked]):
    """Metaculus, where silence beats a guess."""

    clock: Clock

    def lease_name(self, window: Asked) -> str:
        return f"{window.name}/{window.forecast_at}"

    def closes_at(self, window: Asked) -> datetime | None:
        return window.time("scheduled_close_time")

    def inputs(self, window: Asked) -> Inputs:
        return Inputs(window.question(), Supplied(), Origin.METACULUS, self.clock.now())

    def is_outdated(self, window: Asked, checkpoint: Checkpoint, variant: Variant) -> bool:
        """Return whether a forecast not yet sent is stale, is another variant's, or has other options."""
        kept = checkpoint.forecast
        if not kept or checkpoint.finished_for:
            return False
        has_other_options = tuple(kept.probabilities) != window.question().labels
        is_stale = checkpoint.is_stale(self.clock.now()) and not checkpoint.fell_back
        return is_stale or has_other_options or kept.variant_hash != variant.hash()


@dataclass
class Tournaments:
    """Makes passes over tournaments."""

    site: Metaculus
    loop: VenueLoop[Asked]
    resolver: LiveResolver

    def due(
        self, tournaments: Sequence[str], again_after: timedelta | None, report: JobReport
    ) -> list[Asked]:
        """List the open questions that lack a forecast, or a recent one, with the soonest to close first."""
        now, found = self.loop.leases.clock.now(), {}
        for asked in self._listed(tournaments, ["open"], report):
            if asked.raw.get("status") != "open":
                continue
            try:
                with checking_reply_form(SERVICE):
                    made_at, closes_at = asked.forecast_at, asked.time("scheduled_close_time")
                if not made_at or (again_after and now - made_at >= again_after):
                    found[asked.name] = (closes_at or datetime.max.replace(tzinfo=now.tzinfo), asked)
            except ServiceError as error:
                report.items.append(JobItem(asked.name, ItemState.FAILED, str(error)))
        return [asked for _, asked in sorted(found.values(), key=lambda pair: pair[0])]

    def answer(
        self,
        due: Sequence[Asked],
        variant: Variant,
        report: JobReport,
        workers: int = WORKERS,
        *,
        dry_run: bool = False,
    ) -> None:
        """Forecast each question and, unless this is a dry run, send it."""

        def step(asked: Asked) -> JobItem:
            return self.loop.answer(asked, lambda lease: self._answer(asked, lease, variant, report, dry_run))

        report.run_each(due, step, workers)

    def collect(self, tournaments: Sequence[str], report: JobReport) -> None:
        """Store the results and the site's scores of our forecasts that have resolved."""
        waiting = [event for event in self.resolver.history.sweep() if event.question.source == SERVICE]
        if not waiting or report.ended:
            return
        listed = self._listed(tournaments, ["open", "closed", "resolved"], report)
        resolved = {asked.name: asked for asked in listed if asked.raw.get("status") == "resolved"}
        settled = [event for event in waiting if event.question.id in resolved]
        if settled:
            self.resolver.resolve(settled, report, resolved)
            self.resolver.refresh()

    def _listed(
        self, tournaments: Iterable[str], statuses: Sequence[str], report: JobReport
    ) -> Iterator[Asked]:
        for tournament in tournaments:
            try:
                for post in self.site.posts(tournament, statuses):
                    yield from _readable(post, report)
            except FatalError as error:
                report.set_alarm(Alarm(error.code, str(error)))
                return
            except ServiceError as error:
                report.items.append(JobItem(f"the tournament {tournament}", ItemState.FAILED, str(error)))

    def _answer(
        self, asked: Asked, lease: Lease, variant: Variant, report: JobReport, dry_run: bool
    ) -> JobItem:
        if lease.checkpoint.finished_for:
            return JobItem(asked.name, ItemState.SKIPPED, "it is already submitted")
        forecast = self.loop.forecast(asked, lease, variant)
        report.warn_of(forecast)
        item = JobItem(
            asked.name, ItemState.FORECAST, status_detail(forecast), forecast.trace_id, forecast.probabilities
        )
        if forecast.status is Status.FALLBACK or knows_nothing(forecast):
            why = item.detail if forecast.status is Status.FALLBACK else "guess that knows nothing"
            return replace(item, state=ItemState.NOT_RUN, detail=f"not sent, and to be tried again: a {why}")
        if dry_run:
            return item

        def has_arrived() -> bool:
            with checking_reply_form(SERVICE):
                now = {each.name: each.forecast_at for each in questions_in(self.site.post(asked.post_id))}
                return now[asked.name] != asked.forecast_at

        try:
            self.site.send(forecast_item(forecast, asked), _comment(forecast, asked), has_arrived)
        except QuestionClosed as closed:
            return replace(item, state=ItemState.LATE, detail=str(closed))
        lease.checkpoint = replace(lease.checkpoint, finished_for=SERVICE)
        return replace(item, state=ItemState.SUBMITTED)


def _readable(post: Json, report: JobReport) -> list[Asked]:
    """Return a post's questions. One odd post is reported, and hides no other."""
    try:
        with checking_reply_form(SERVICE):
            return [asked for asked in questions_in(post) if asked.name]
    except ServiceError as error:
        report.items.append(JobItem(f"post {post['id']}", ItemState.FAILED, str(error)))
        return []


def _comment(forecast: Forecast, asked: Asked) -> Json:
    """Return the private comment that the tournaments require with each forecast."""
    chances = ", ".join(f"{label} {p:.1%}" for label, p in forecast.probabilities.items())
    links = [f"[{number}] {url}" for number, url in enumerate(forecast.evidence_urls[:_MOST_LINKS], 1)]
    parts = (
        asked.raw["title"],
        f"Forecast: {forecast.quantiles or chances}",
        forecast.rationale,
        "\n".join(links),
    )
    text = clip("\n\n".join(filter(None, parts)), 100_000)
    return {"on_post": asked.post_id, "text": text, "is_private": True, "included_forecast": True}
