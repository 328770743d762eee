"""Checks whether each cited source supports its sentence, by comparing words and figures, not meaning."""

import re
from collections.abc import Sequence

from foresay.domain.evidence import Evidence
from foresay.domain.text import content_words
from foresay.domain.trace import Citation
from foresay.research.briefing import citable

_MARK = re.compile(r"\[(\d{1,3}(?:, ?\d{1,3})*)\]")
# A citation may follow its sentence's full stop.
_SENTENCE_END = re.compile(r"(?:(?<=[.!?])|(?<=[.!?] \[\d\])|(?<=[.!?]\[\d\]))\s+(?=[A-Z])")
_MIN_SHARED = 0.5


def check_citations(rationale: str, evidence: Sequence[Evidence]) -> list[Citation]:
    """Check every citation such as [2] in a rationale against the source with that number.

    A source supports a sentence if it holds all of its figures and at least half of its content words.
    """
    if not _MARK.search(rationale):
        return []
    texts = dict(enumerate(citable(evidence), 1))
    citations = []
    for sentence in _SENTENCE_END.split(rationale):
        claimed = content_words(_MARK.sub("", sentence))
        for number in dict.fromkeys(int(n) for mark in _MARK.findall(sentence) for n in mark.split(",")):
            source = texts.get(number)
            supported = source is not None and _supports(source, claimed)
            citations.append(Citation(sentence, number, source.url if source else None, supported))
    return citations


def _supports(source: Evidence, claimed: set[str]) -> bool:
    words = content_words(f"{source.title} {source.text}")
    figures = {word for word in claimed if word[0].isdigit()}
    return bool(claimed) and figures <= words and len(claimed & words) >= _MIN_SHARED * len(claimed)
