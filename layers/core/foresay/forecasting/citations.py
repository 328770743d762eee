"""Whether each cited source supports its sentence. A check on words and figures, not on meaning."""

import re
from collections.abc import Sequence

from foresay.domain.evidence import Evidence, EvidenceKind
from foresay.domain.text import content_words
from foresay.domain.trace import Citation

_MARK = re.compile(r"\[(\d{1,3}(?:, ?\d{1,3})*)\]")
# A citation may follow its sentence's full stop.
_SENTENCE_END = re.compile(r"(?:(?<=[.!?])|(?<=[.!?] \[\d\])|(?<=[.!?]\[\d\]))\s+(?=[A-Z])")
_MIN_SHARED = 0.5


def check_citations(rationale: str, evidence: Sequence[Evidence]) -> list[Citation]:
    texts = dict(enumerate((item for item in evidence if item.kind is EvidenceKind.TEXT), 1))
    citations = []
    for sentence in _SENTENCE_END.split(rationale):
        claimed = content_words(_MARK.sub("", sentence))
        for number in dict.fromkeys(int(n) for mark in _MARK.findall(sentence) for n in mark.split(",")):
            source = texts.get(number)
            supported = source is not None and _supports(
                content_words(f"{source.title} {source.text}"), claimed
            )
            citations.append(Citation(sentence, number, source.url if source else None, supported))
    return citations


def _supports(source: set[str], claimed: set[str]) -> bool:
    figures = {word for word in claimed if word[0].isdigit()}
    return bool(claimed) and figures <= source and len(claimed & source) >= _MIN_SHARED * len(claimed)
