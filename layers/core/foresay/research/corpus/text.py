"""Turns text into the terms that a corpus is searched by, and picks the passages that match a query."""

import re
import threading
from collections.abc import Mapping

import Stemmer

from foresay.domain.text import STOP_WORDS, without_accents

# Chinese and Japanese have no spaces, so each character is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]{{1,40}}")
_PLAIN_WORD = re.compile("[a-z0-9]{1,40}")
_SENTENCE = re.compile(r"\S[^\n]{0,400}?(?:[.!?][\"'”’]?(?=\s)|[。！？]|$)|\S[^\n]{0,399}", re.MULTILINE)
_NEAR_COPY = 0.8
_stemmers = threading.local()


def words_of(text: str) -> list[str]:
    """Return a text's words, in lower case."""
    return (_PLAIN_WORD if text.isascii() else _WORD).findall(text.lower())


def term_of(word: str) -> str:
    """Return the stem under which a word is indexed, or "" for one such as "the"."""
    if word in STOP_WORDS:
        return ""
    # A stemmer keeps state, so each thread has its own.
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english")
    return str(_stemmers.english.stemWord(without_accents(word)))


def passages(text: str, weights: Mapping[str, float], room: int) -> str:
    """Return the sentences that hold the weightiest terms, then those beside them, in the text's order."""
    sentences = _SENTENCE.findall(text)
    # Stemming every word is slow, and a stem nearly always starts as its word does.
    starts = {term[:2] for term in weights}

    def weight(sentence: str) -> float:
        likely = {word for word in words_of(sentence) if word[:2] in starts or not word.isascii()}
        return sum(weights.get(term, 0.0) for term in sorted(set(map(term_of, likely))))

    own = [0.0, *map(weight, sentences), 0.0]
    scores = [4 * own[at + 1] + own[at] + own[at + 2] for at in range(len(sentences))]
    chosen, any_match = [], any(scores)
    for at in sorted(range(len(sentences)), key=lambda at: -scores[at]):
        if (scores[at] or not any_match) and len(sentences[at]) < room:
            chosen.append(at)
            room -= len(sentences[at]) + 1
    return "\n".join(sentences[at] for at in sorted(chosen))


class CopyFilter:
    """Tells whether a text is nearly the same as one that it has let through."""

    def __init__(self) -> None:
        self._seen: list[set[tuple[str, ...]]] = []

    def is_new(self, text: str) -> bool:
        """Return False if the text shares four in five of its runs of three words with an earlier one."""
        words = words_of(text)
        runs: set[tuple[str, ...]] = set(zip(words, words[1:], words[2:], strict=False)) or {tuple(words)}
        if any(len(runs & other) >= _NEAR_COPY * max(len(runs), len(other)) for other in self._seen):
            return False
        self._seen.append(runs)
        return True
