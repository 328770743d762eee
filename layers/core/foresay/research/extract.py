"""Extracts a page's main text, and picks the passages that are relevant to a question."""

import io
import logging
import re
import textwrap
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from foresay.domain.text import clip, content_words, well_formed

# Raise this when the rules of `main_text` change. It is in the key of every stored text.
EXTRACTION_VERSION = 1
MAX_PASSAGE_CHARS = 2000
_MAX_PAGE_CHARS = 100_000
_MAX_PDF_PAGES = 30
_MAX_PDF_CONTENT_BYTES = 1_000_000
_MAX_HTML_BYTES = 3_000_000
_MAX_TAGS = 12_000
_MAX_TAG_BYTES = 4000
# An opening tag up to its ">", which does not count inside a quoted value. It never backtracks.
_TAG = re.compile(rb"""(<[a-zA-Z]{1,20})(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^>])*+""")
_LINE_CHARS = 700
# trafilatura shares one lxml parser between threads.
_extracting = threading.Lock()
log = logging.getLogger(__name__)
# trafilatura probes for a SOCKS library on import. It downloads nothing here.
warnings.filterwarnings("ignore", "SOCKS support")


@dataclass(frozen=True, slots=True)
class Page:
    """The title and main text of a web page or PDF."""

    title: str
    text: str
    """The text, with one passage on each line."""


def main_text(body: bytes, content_type: str) -> Page:
    """Extract the text of an HTML, PDF or plain-text page, without its menus, sidebars and comments.

    A page that cannot be read gives empty text.
    """
    try:
        if body.startswith(b"%PDF"):
            page = _from_pdf(body)
        elif content_type.startswith("text/plain"):
            page = Page("", _as_declared(body, content_type) or body.decode(errors="replace"))
        else:
            body = _within_limits(body)
            page = _from_html(_as_declared(body, content_type) or body)
    except Exception as error:  # noqa: BLE001 - the parsers raise many kinds on strangers' files
        log.debug("a page could not be read: %r", error)
        return Page("", "")
    return Page(clip(well_formed(page.title), 300), well_formed(page.text[:_MAX_PAGE_CHARS]))


def passages_on(topic: str, lines: Sequence[str], room: int = MAX_PASSAGE_CHARS) -> str:
    """Return the passages that share the most words with the topic, and their neighbours, in page order."""
    wanted = content_words(topic)
    passages = [part for line in lines for part in textwrap.wrap(line, _LINE_CHARS)]
    shared = [0, *(len(wanted & content_words(passage)) for passage in passages), 0]
    scores = [4 * shared[at + 1] + shared[at] + shared[at + 2] for at in range(len(passages))]
    chosen = []
    for at in sorted(range(len(passages)), key=lambda at: -scores[at]):
        # If no passage shares a word, keep the opening: the search engine did find the page relevant.
        if (scores[at] or not any(scores)) and len(passages[at]) < room:
            chosen.append(at)
            room -= len(passages[at]) + 1
    return "\n".join(passages[at] for at in sorted(chosen))


def _within_limits(html: bytes) -> bytes:
    """Cut HTML before it is parsed, since the parser's time and memory grow with its tags and attributes."""
    first_extra_tag = next(islice(_TAG.finditer(html, 0, _MAX_HTML_BYTES), _MAX_TAGS, None), None)
    end = min(first_extra_tag.start() if first_extra_tag else len(html), _MAX_HTML_BYTES)
    if end < len(html):
        # Cutting at a space or a tag leaves every character whole.
        html = html[: max(html.rfind(mark, 0, end + 1) for mark in (b" ", b"<"))]
    return _TAG.sub(_shortened, html)


def _shortened(tag: re.Match[bytes]) -> bytes:
    """Drop the attributes of an overlong tag. Its end stays: "a<b" in a script may run on to `</script`."""
    if len(tag[0]) <= _MAX_TAG_BYTES:
        return tag[0]
    return tag[1] + b" " + tag[0][-len("</script") :].translate(None, b"\"'")


def _as_declared(body: bytes, content_type: str) -> str | None:
    """Decode a page as UTF-8 if it is valid as that, else by the server's charset, else return None.

    trafilatura cannot be told the server's charset, and its own guess garbles accents in mostly English
    pages.
    """
    for encoding in ("utf-8", *re.findall(r'charset="?([\w-]+)', content_type, re.IGNORECASE)):
        with suppress(UnicodeError, LookupError):
            return body.decode(encoding)
    return None


def _from_html(body: bytes | str) -> Page:
    with _extracting:
        import trafilatura

        tree = trafilatura.load_html(body)
        if tree is None:
            return Page("", "")
        title = " ".join((tree.findtext(".//title") or "").split())
        # On a short page trafilatura falls back to all the text there is, so these go first.
        for side in tree.xpath("//aside|//nav|//footer|//*[@role='complementary' or @id='sidebar']"):
            side.drop_tree()
        return Page(title, trafilatura.extract(tree, include_comments=False, favor_precision=True) or "")


def _from_pdf(body: bytes) -> Page:
    from pypdf import PdfReader

    lines, room = [], _MAX_PDF_CONTENT_BYTES
    for page in PdfReader(io.BytesIO(body)).pages[:_MAX_PDF_PAGES]:
        # A small file can hold megabytes of compressed drawing commands, which are slow to go through.
        contents = page.get_contents()
        room -= len(contents.get_data()) if contents is not None else 0
        if room < 0:
            break
        lines.append(" ".join(page.extract_text().split()))
    return Page("", "\n".join(lines))
