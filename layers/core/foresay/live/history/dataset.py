"""The dataset named `live`: resolved live questions, with what was known when they were forecast."""

from foresay.datasets.catalog import LIVE
from foresay.domain.errors import InputError
from foresay.domain.evidence import EvidenceKind
from foresay.domain.question import Case, Dataset, Quote, Source, Supplied
from foresay.domain.trace import Trace
from foresay.live.history.rounds import Round, settled
from foresay.live.history.store import LiveHistory
from foresay.runtime.threads import ThreadPool
from foresay.storage.traces import TraceStore

_READERS = 16


def live_dataset(record: LiveHistory, traces: TraceStore) -> Dataset:
    def freeze(each: Round) -> tuple[Case, int] | None:
        try:
            return _case(each, [traces.get(entry.forecast.trace_id) for entry in each.entries])
        except InputError:
            return None

    found = settled(record)
    frozen = list(filter(None, ThreadPool(freeze, found.rounds, _READERS).results()))
    left_out, warnings = found.reasons(), []
    if lost := len(found.rounds) - len(frozen):
        left_out["the trace is no longer stored"] = lost
    if withheld := sum(count for _, count in frozen):
        warnings.append(
            f"{withheld:,} sources are left out: their text was not stored, under Brave's terms, so a replay"
            " sees less than the live forecast did"
        )
    return Dataset(LIVE, LIVE, tuple(case for case, _ in frozen), tuple(warnings), dict(left_out))


def _case(each: Round, latest_first: list[Trace]) -> tuple[Case, int]:
    """The case, and how many of its sources were withheld."""
    quote, withheld = Quote({}, each.at), set()
    sources: dict[str, Source] = {}
    for entry, trace in zip(each.entries, latest_first, strict=True):
        for item in trace.evidence:
            # A request may claim any time for what it brings, but we held it by the forecast's.
            at = min(item.observed_at, entry.as_of)
            if item.kind is EvidenceKind.PRICE and not quote.prices:
                quote = Quote(item.values, at, item.provider)
            elif item.kind is EvidenceKind.TEXT and item.storable:
                sources.setdefault(item.url or item.text, Source(item.url, item.title, item.text, at))
            elif item.kind is EvidenceKind.TEXT:
                withheld.add(item.url)
    supplied = Supplied(quote, tuple(sources.values()))
    case = Case(each.renamed(latest_first[0].question), supplied, each.at, each.resolution)
    return case, len(withheld - sources.keys())
