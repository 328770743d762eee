"""The dataset named `live`, which lets past live forecasts be replayed."""

from dataclasses import replace

from foresay.datasets.catalog import LIVE
from foresay.domain.errors import InputError, notice
from foresay.domain.evidence import EvidenceKind
from foresay.domain.question import Case, Dataset, Quote, Source, Supplied
from foresay.domain.trace import Trace
from foresay.live.history.occasions import Occasion, resolved_occasions
from foresay.live.history.store import LiveHistory
from foresay.runtime.threads import ThreadPool
from foresay.storage.traces import TraceStore

_READERS = 16

_FIGURES = (EvidenceKind.PRICE, EvidenceKind.BASE_RATE)


def live_dataset(history: LiveHistory, traces: TraceStore) -> Dataset:
    """Build a dataset of the resolved live questions, with the prices and sources seen at the time."""

    def freeze(occasion: Occasion) -> tuple[Case, int] | None:
        try:
            return _case(occasion, [traces.get(entry.forecast.trace_id) for entry in occasion.entries])
        except InputError:
            return None

    found = resolved_occasions(history)
    frozen = list(filter(None, ThreadPool(freeze, found.occasions, _READERS).results()))
    left_out, warnings = found.reasons(), []
    lost = len(found.occasions) - len(frozen)
    if lost:
        left_out["the trace is no longer stored"] = lost
    withheld = sum(count for _, count in frozen)
    if withheld:
        warnings.append(
            notice(
                "sources_not_stored",
                f"{withheld:,} sources are left out: their text was not stored, under Brave's terms, so a"
                " replay sees less than the live forecast did",
                count=withheld,
            )
        )
    cases = tuple(case for case, _ in frozen)
    if any(case.question.source == "metaculus" for case in cases):
        warnings.append(
            notice(
                "metaculus_terms",
                "it holds questions from Metaculus, whose permission you need to evaluate a model on them",
            )
        )
    return Dataset(LIVE, LIVE, cases, tuple(warnings), dict(left_out), knows_schedules=True)


def _case(occasion: Occasion, latest_first: list[Trace]) -> tuple[Case, int]:
    """Return an occasion as a case, and the number of its sources whose text was not stored."""
    quote, withheld = Quote({}, occasion.at), set()
    sources: dict[str, Source] = {}
    for entry, trace in zip(occasion.entries, latest_first, strict=True):
        for item in trace.evidence:
            # A request can claim any date for its evidence, but we had it when the forecast was made.
            at = min(item.observed_at, entry.as_of)
            if item.kind is EvidenceKind.PRICE and not quote.prices:
                quote = Quote(item.values, at, item.provider, item.books)
            elif item.kind not in _FIGURES and item.storable:
                sources.setdefault(item.url or item.text, Source(item.url, item.title, item.text, at))
            elif item.kind not in _FIGURES:
                withheld.add(item.url)
    supplied = Supplied(quote, tuple(sources.values()))
    question = occasion.with_unique_ids(latest_first[0].question)
    # A horizon that was given while the question was open is its scheduled close.
    question = replace(question, scheduled_close=question.scheduled_close or question.horizon)
    case = Case(question, supplied, occasion.at, occasion.resolution)
    return case, len(withheld - sources.keys())
