"""Finding and repairing the JSON in a model's reply."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_MAX_CHARS = 200_000
_MAX_CANDIDATES = 40
_MAX_DEPTH = 30
# Mending is slow, and worse than linear on some text. This much holds an answer for 500 outcomes.
_MAX_MENDED_CHARS = 20_000
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+(")?|[{}\[\],]', re.DOTALL)
_OPENING = re.compile(r"[{\[]")
_JSON_START = re.compile(r"^(?:[\[{\s]*[\"'\d]|\{\s*\w+\s*:)")
_SMART_KEY = re.compile(r"[{,]\s*[“”][^\"“”\n]*[“”]\s*:")
_SMART_DELIMITER = re.compile(r"(?<=[{\[,:])(\s*)[“”]|[“”](?=\s*(?:[:,}\]]|$))")
_BARE_PERCENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|(-?(?<![\d.])[\d.]++\s?%)')
_REASONING_TAG = re.compile(r"[<\[◁](/?)(think|thinking|thought|reasoning|scratchpad)[>\]▷]", re.IGNORECASE)
# gpt-oss writes its reasoning and its answer in separate channels, and some servers pass the markers on.
CHANNEL = "<|channel|>"


@dataclass(frozen=True, slots=True)
class FoundJson:
    """A JSON value from a reply, with the repairs that it took to read it."""

    value: Any
    repairs: tuple[str, ...]
    after: str = ""
    """The rest of the reply."""


def without_reasoning(text: str) -> str:
    """Return a reply without what the model thought aloud between `<think>` tags or their like.

    A reply that was cut off while thinking gives nothing. A closing tag alone ends reasoning that the
    server's chat template had opened.
    """
    with suppress(ValueError, RecursionError):
        json.loads(text)
        return text  # Any tag in it is only quoted.
    if CHANNEL in text:
        return _final_channel(text)
    kept: list[str] = []
    position, opened = 0, ""
    for tag in _REASONING_TAG.finditer(text):
        closes, name = tag[1], tag[2].lower()
        if opened and not (closes and name == opened):
            continue
        if not closes:
            kept.append(text[position : tag.start()])
        elif not opened:
            kept.clear()
        position, opened = tag.end(), "" if closes else name
    return "".join(kept if opened else [*kept, text[position:]])


def _final_channel(text: str) -> str:
    """Return the message in the `final` channel, or nothing if the reply ended before it."""
    _, found, final = text.rpartition(f"{CHANNEL}final")
    message = final.partition("<|message|>")[2] if found else ""
    return message.partition("<|")[0]


def find_json(text: str) -> Iterator[FoundJson]:
    """Yield each JSON value in the text, outside the model's reasoning.

    The last comes first, because a model that corrects itself ends on its answer.
    """
    text = without_reasoning(text)[:_MAX_CHARS]
    with suppress(ValueError, RecursionError):
        yield FoundJson(json.loads(text), ())
        return
    repairs = []
    if _SMART_KEY.search(text):
        text = _SMART_DELIMITER.sub(lambda found: (found[1] or "") + '"', text)
        repairs.append("straightened smart quotes")
    may_mend = _MAX_MENDED_CHARS
    for start, end, cut_off in reversed(list(_spans(text))):
        notes = [*repairs, *_notes_on_surroundings(text[:start] if cut_off else text[:start] + text[end:])]
        if cut_off:
            notes.append("kept what came before the cut")
        span, after = text[start:end], "" if cut_off else text[end:]
        try:
            yield FoundJson(json.loads(span), tuple(notes), after)
        except ValueError:
            if len(span) > may_mend:
                continue
            may_mend -= len(span)
            with suppress(ValueError, RecursionError):
                yield FoundJson(_repair_syntax(span), (*notes, "mended the syntax"), after)


def _repair_syntax(span: str) -> Any:
    import json_repair

    return json_repair.loads(_BARE_PERCENT.sub(lambda found: found[1] or f'"{found[2]}"', span))


def _notes_on_surroundings(around: str) -> list[str]:
    fence = ["removed a code fence"] if "```" in around else []
    return fence + (["ignored prose around the JSON"] if re.sub(r"```\w*", "", around).strip() else [])


def _spans(text: str) -> Iterator[tuple[int, int, bool]]:
    """Yield the start and end of each bracketed value, and whether it was cut off."""
    position = 0
    for _ in range(_MAX_CANDIDATES):
        opening = _OPENING.search(text, position)
        if not opening:
            return
        end, cut_off = _end_of_value(text, opening.start())
        if end > opening.end():
            yield opening.start(), end, cut_off
        # A bracket in prose can swallow the answer, unless the value really looks like JSON.
        if cut_off and _JSON_START.match(text[opening.start() : opening.start() + 200]):
            return
        position = opening.end() if cut_off else end


def _end_of_value(text: str, start: int) -> tuple[int, bool]:
    """Return where the value ends, and whether it was cut off.

    A value that never closes ends after its last whole member.
    """
    depth, whole = 0, start
    for token in _TOKEN.finditer(text, start):
        mark = token[0]
        if mark[0] == '"' and not token[1]:
            return whole, True
        if mark in "{[":
            depth += 1
            if depth > _MAX_DEPTH:
                return start, True
        elif mark in "}]":
            depth, whole = depth - 1, token.end()
            if depth == 0:
                return whole, False
        elif mark == ",":
            whole = token.start()
    # "0.3" may be the start of "0.35", unless something follows it.
    tail = re.search(r":\s*(?:[\d.]+%?\s|\"[^\"]*\")[\s`]*$", text[whole:])
    return (len(text.rstrip("` \n")) if tail else whole), True
