"""Text helpers that all packages share, so that they compare, shorten and redact text in the same way."""

import json
import re
import unicodedata
from typing import Any

_WORD = re.compile(r"[^\W_]+(?:[.,]\d+)*")
# Letters that Unicode does not take apart.
_STROKED = str.maketrans("øØłŁđĐı", "oOlLdDi") | str.maketrans({"æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE"})
_STOP_TEXT = """a about after an and any are as at be been before between but by can could did do does for
    from had has have how if in into is it its may more most not of on or over s than that the their then
    there these they this to under vs was were what when where which while who will with would"""
_SECRET_WORDS = {"key", "apikey", "token", "secret", "password", "secrets", "keys", "credentials", "headers"}
_SHORTEST_SECRET = 8
STOP_WORDS = frozenset(_STOP_TEXT.split())


def normalize(text: str) -> str:
    """Return the text in lower case, with single spaces and no invisible characters."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        if not text.isprintable():
            text = "".join(c for c in text if unicodedata.category(c) != "Cf")
    return " ".join(text.casefold().split())


def without_accents(text: str) -> str:
    """Replace accented letters with plain ones, so that "Peña" becomes "Pena"."""
    if text.isascii():
        return text
    decomposed = unicodedata.normalize("NFKD", text)
    return "".join(c for c in decomposed if not unicodedata.combining(c)).translate(_STROKED)


def content_words(text: str) -> set[str]:
    """Return the text's distinct words, without stop words, accents or a plural "s"."""
    words = _WORD.findall(without_accents(normalize(text)))
    return {word.removesuffix("s") if len(word) > 3 else word for word in words if word not in STOP_WORDS}


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can spell but UTF-8 cannot store."""
    if text.isascii():
        return text
    replaced = text.encode(errors="replace").decode()
    # Sound text comes back as it is, which keeps what a `Phrase` knows.
    return text if replaced == text else replaced


def well_formed_json(value: Any) -> Any:
    """Return a JSON value with all of its text made `well_formed`, however deeply it is nested."""
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def clip(text: str, limit: int) -> str:
    """Shorten text to at most `limit` characters, ending it with an ellipsis if it was cut."""
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def is_secret(name: str) -> bool:
    """Say whether a variable or a file is named as a key is, such as NEWS_API_KEY or secrets.yaml."""
    return not _SECRET_WORDS.isdisjoint(_WORD.findall(name.lower()))


class Secrets:
    """The keys and tokens that must be taken out of whatever is shown or stored."""

    def __init__(self, *values: str | None) -> None:
        self._values: set[str] = set()
        self.add(*values)

    def add(self, *values: str | None) -> None:
        """Add values to those that are redacted."""
        self._values.update(value for value in values if value and len(value) >= _SHORTEST_SECRET)

    def redact(self, text: str) -> str:
        """Replace every known secret in the text with `[secret]`."""
        # A secret that holds another must go first, or its other characters would be left.
        for secret in sorted(self._values, key=len, reverse=True):
            text = text.replace(secret, "[secret]")
        return text
