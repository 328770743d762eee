"""Reading a data series as it stood at the cutoff, through the journal and the gate."""

from foresay.domain.errors import ServiceError, StoreError, notice
from foresay.domain.evidence import DropReason, Evidence, Rejection
from foresay.domain.forecast import Reason
from foresay.domain.records import digest
from foresay.domain.series import Series
from foresay.domain.trace import StepKind
from foresay.research import gate
from foresay.research.attempt import Attempt
from foresay.services.series.sources import SeriesName, SeriesRoute, SeriesSources

# Raise this when a client changes how it reads a reply. It is in the key of every stored series.
SERIES_VERSION = 2
_LIVE_TTL_S = 15 * 60
_FETCH_S = 20


def read_series(name: SeriesName, sources: SeriesSources, attempt: Attempt) -> Evidence | None:
    """Return a series as it stood at the cutoff, or None with the reason in the trace."""
    log = attempt.log
    with attempt.service_call(), log.stage("series"), log.step(StepKind.SERIES, str(name)) as step:
        verdict = _best_verdict(name, sources, attempt)
        step.outcome = "kept" if isinstance(verdict, Evidence) else f"dropped: {verdict.reason}"
    if isinstance(verdict, Evidence):
        log.keep([gate.without_observations(verdict)])
        return verdict
    log.dropped_pages[verdict.url] = verdict
    if verdict.reason is DropReason.OUTAGE:
        log.degrade(Reason.SERIES_FAILED, f"the series {name} could not be read: {verdict.detail}")
    elif verdict.reason is DropReason.UNREACHABLE:
        log.warn(
            notice("series_not_found", f"the series {name} was not found: {verdict.detail}", series=str(name))
        )
    return None


def _best_verdict(name: SeriesName, sources: SeriesSources, attempt: Attempt) -> Evidence | Rejection:
    """Try each service that the evidence policy allows, until one has the series or has an outage."""
    cutoff = attempt.cutoff
    verdict: Evidence | Rejection = gate.reject_address(name.url, DropReason.REVISED, cutoff)
    for route in sources.routes(name, attempt.today, live=cutoff.live):
        if route.revised and not gate.takes_revised(cutoff):
            continue
        try:
            verdict = gate.admit_series(_fetched(name, route, attempt), cutoff, attempt.question)
        except (ServiceError, StoreError) as error:
            if getattr(error, "status", None) not in (400, 404):
                return gate.reject_address(name.url, DropReason.OUTAGE, cutoff, str(error))
            verdict = gate.reject_address(name.url, DropReason.UNREACHABLE, cutoff, str(error))
        if isinstance(verdict, Evidence):
            break
    return verdict


def _fetched(name: SeriesName, route: SeriesRoute, attempt: Attempt) -> Series:
    def fetch() -> Series:
        points = route.fetch(attempt.deadline.within(_FETCH_S))
        if not points:
            # Raised, so that nothing is stored and the next forecast asks again.
            raise ServiceError(f"{route.provider} has no values for it", status=404)
        return Series(str(name), route.provider, name.url, tuple(points), attempt.now, route.revised)

    identity = f"{route.provider}#{digest(name, SERIES_VERSION)}"
    return attempt.read_as_of_cutoff(
        Series, "series", identity, fetch, live_ttl_s=_LIVE_TTL_S, service=route.provider
    ).value
