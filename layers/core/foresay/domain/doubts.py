"""A doubt is a reason why a forecast's score may not be believed.

It is stored on the forecast and goes wherever the forecast goes. A side that has one is still scored, but its
verdict is `inconclusive`. Each doubt is worded here alone, for the commands and the pages alike.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import StrEnum

from foresay.domain.errors import FieldError


class Doubt(StrEnum):
    """What could not be ruled out about a forecast."""

    CUTOFF_FROM_RESULT = "cutoff_from_result"
    LOOSE_EVIDENCE = "loose_evidence"
    CONTAMINATED = "contaminated"
    OUTSIDE_CALLS = "outside_calls"
    LATE = "late"
    NO_EVIDENCE = "no_evidence"

    @property
    def meaning(self) -> str:
        """A sentence that says what is doubtful."""
        return _WORDING[self][0]

    @property
    def remedy(self) -> str:
        """A sentence that says what would remove the doubt."""
        return _WORDING[self][1]

    def explain(self, where: str = "") -> str:
        """Return the code, its meaning and its remedy in one line. `where` says which forecasts have it."""
        return f"{self}{f' ({where})' if where else ''}: {self.meaning} {self.remedy}"


_WORDING = {
    Doubt.CUTOFF_FROM_RESULT: (
        "The cutoff was counted back from the actual close, so the date itself may give the result away.",
        "Give --as-of, or use questions that have a snapshot, a scheduled close or an opening time.",
    ),
    Doubt.LOOSE_EVIDENCE: (
        "The forecaster read evidence of the tier dated or hindsight, which may date from after the cutoff.",
        "Replay with evidence=strict.",
    ),
    Doubt.CONTAMINATED: (
        "The model or the calibration may have seen the result.",
        "Use cutoffs after its training, which `foresay variants models` lists, or an older model.",
    ),
    Doubt.OUTSIDE_CALLS: (
        "The forecaster's code used the network by itself, so its evidence and its cost were not observed.",
        "Make every call through ctx, and start a new run.",
    ),
    Doubt.LATE: (
        "The forecast was made when its result could already be known.",
        "Forecast while the question is open, or backtest it with `foresay replay`.",
    ),
    Doubt.NO_EVIDENCE: (
        "The variant asked for research, but kept no source in the whole run.",
        "A trace says why each source was dropped: mend that, or set search=none to do without research.",
    ),
}


def count_doubts(each_forecast: Iterable[Iterable[Doubt]]) -> dict[Doubt, int]:
    """Count the forecasts that have each doubt, given the doubts of each."""
    counts = Counter(doubt for doubts in each_forecast for doubt in doubts)
    return {doubt: counts[doubt] for doubt in Doubt if counts[doubt]}


def explain_doubts(sides: Mapping[str, Mapping[Doubt, int]]) -> list[str]:
    """Explain each doubt once, given each side's counts by its name."""
    lines = []
    for doubt in Doubt:
        counts = {name: side[doubt] for name, side in sides.items() if doubt in side}
        where = [f"{n:,} forecast{'' if n == 1 else 's'} of {name}" for name, n in counts.items()]
        if where:
            lines.append(doubt.explain("; ".join(where)))
    return lines


def read_doubts(written: str) -> tuple[Doubt, ...]:
    """Read the codes in a file's text. An unknown one is refused, since to skip it would be to clear it."""
    codes = re.findall(r"\w+", written.lower())
    for code in codes:
        if code not in _WORDING:
            known = ", ".join(Doubt)
            raise FieldError("doubts", f"{code[:40]!r} is not one of {known}; correct it, or upgrade Foresay")
    return tuple(map(Doubt, codes))
