"""Small invented files of each format."""

import csv
import io
import json
from dataclasses import replace
from datetime import UTC, datetime

import openpyxl

from foresay.datasets.options import ReadOptions
from foresay.datasets.reading import read_dataset_bytes

TABLE = [
    ["id", "title", "outcomes", "close_time", "resolved_outcome", "as_of_date", "price"],
    ["q1", "Will the café open?", "", "2026-03-20", "Yes", "2026-02-14", "0.57"],
    ["q2", "Who will win the Ash, Elm and Oak cup?", "Ash|Elm|Oak", "2026-04-25", "Elm",
     "2026-03-15", "0.2|0.5|"],
    ["q3", "Will the mill reopen?", "Yes|No", "2027-01-19", "", "", ""],
]  # fmt: skip


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def read(content, **options):
    """Reads bytes or a JSON value, without the hash of the bytes, so that two spellings compare equal."""
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    return replace(read_dataset_bytes("file", data, ReadOptions(**options)), source_hash="")


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def text_of(rows, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return out.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet() if number else book.active
        for row in rows:
            sheet.append(row)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def task(**changes):
    return {
        "task_id": "KXCUP-26MAR",
        "title": "Ash vs Elm",
        "outcomes": ["Ash", "Elm"],
        "predict_by": "2026-03-20T10:00:00+00:00",
        "context": "If Ash wins, then Yes.",
        "metadata": {"category": "Sports"},
        "resolved_outcome": {"value": ["Elm"], "resolved_at": "2026-03-21T08:00:00+00:00"},
    } | changes


def event(**changes):
    return {
        "event_ticker": "KXCUP-26MAR",
        "title": "Ash vs Elm",
        "outcomes": ["Ash", "Elm"],
        "close_time": "2026-03-20T10:00:00Z",
        "resolved_outcome": {"value": ["Elm"]},
    } | changes


def windowed(**changes):
    source = {"title": "Preview", "url": "https://news.example/a", "summary": "Elm is in form."}
    return {
        "slug": "ash-elm",
        "title": "The cup",
        "mutually_exclusive": True,
        "close_at": "2026-03-20T10:00:00Z",
        "outcomes": [{"name": "Ash", "resolution": "no"}, {"name": "Elm", "resolution": "yes"}],
        "windows": [
            {"round": 1, "taken_at": "2026-03-10T09:00:00Z", "crowd": {}, "context": []},
            {"round": 2, "taken_at": "2026-03-17T09:00:00Z", "crowd": {"Elm": 0.7}, "context": [source]},
        ],
    } | changes


def subset_row(**changes):
    def book(name, bid, ask):
        rule = f"If {name} wins, then Yes."
        return {
            "yes_bid": bid,
            "yes_ask": ask,
            "rules_primary": rule,
            "result": "LEAK",
            "expiration_value": "LEAK",
        }

    return {
        "event_ticker": "KXCUP-26MAR",
        "title": "Ash vs Elm",
        "markets": '["Ash", "Elm"]',
        "close_time": "2026-03-20 10:00:00+00:00",
        "market_outcome": "{'Elm': 1, 'Ash': 0}",
        "sources": "[{'summary': 'b', 'id': UUID('07f1'), 'ranking': 2}, {'summary': 'a', 'ranking': 1}]",
        "market_info": repr({"Elm": book("Elm", 56, 60), "Ash": book("Ash", 0, 100)}),
        "snapshot_time": "2026-03-19 12:00:00+00:00",
    } | changes


def subset(*rows):
    return text_of([rows[0].keys(), *(row.values() for row in rows)]).encode()


def question_set(due="2026-03-15"):
    frozen = {"freeze_datetime": "2026-03-05T00:00:00+00:00", "background": "N/A"}
    market = frozen | {
        "id": "0xab",
        "source": "polymarket",
        "question": "Will the bridge open?",
        "url": "https://polymarket.com/market/bridge",
        "market_info_close_datetime": "2500-01-01T00:00:00+00:00",
        "freeze_datetime_value": "0.3",
        "resolution_dates": "N/A",
    }
    series = frozen | {
        "id": "RATE",
        "source": "fred",
        "question": "Will the rate be higher on {resolution_date} than on {forecast_due_date}?",
        "market_info_close_datetime": "N/A",
        "freeze_datetime_value": "0.45",
        "freeze_datetime_value_explanation": "The latest rate.",
        "resolution_dates": ["2026-03-22", "2026-04-14"],
    }
    return {"forecast_due_date": due, "questions": [market, market | {"id": "0xcd"}, series]}


def resolution_set(due="2026-03-15"):
    rows = [
        ("0xab", "polymarket", "2026-03-27", True, 1.0),
        ("0xcd", "polymarket", "2026-04-01", False, 0.4),
        ("RATE", "fred", "2026-03-22", True, 0.0),
        (["RATE", "OTHER"], "fred", "2026-03-22", True, 0.0),
    ]
    fields = ("id", "source", "resolution_date", "resolved", "resolved_to")
    return {"forecast_due_date": due, "resolutions": [dict(zip(fields, row, strict=True)) for row in rows]}


def forecast_set(*users):
    rows = [
        {"id": "0xab", "source": "polymarket", "resolution_date": None, "forecast": 0.8},
        {"id": "RATE", "source": "fred", "resolution_date": "2026-03-22", "forecast": 0.25},
    ]
    by_user = [row | {"user_id": user} for user in users for row in rows]
    return {"model": "m", "forecast_due_date": "2026-03-15", "forecasts": by_user or rows}


def write_one_question_with_horizons(folder):
    """Write a round whose one question has resolved at each of its dates, and return those dates."""
    questions, results = question_set(), resolution_set()
    (rate,) = questions["questions"] = [each for each in questions["questions"] if each["id"] == "RATE"]
    days = rate["resolution_dates"]
    resolved = next(each for each in results["resolutions"] if each["id"] == "RATE" and each["resolved"])
    results["resolutions"] = [resolved | {"resolution_date": day} for day in days]
    folder.mkdir()
    for name, document in (("questions.json", questions), ("results.json", results)):
        (folder / name).write_text(json.dumps(document))
    return days
