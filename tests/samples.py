"""Invented events and pages that several tests share."""

import json
import shutil
from importlib.resources import files
from pathlib import Path

DEMO = Path(str(files("foresay.cli") / "invented-events.jsonl"))
CUTOFF = "2026-06-01"
MATCH = {"event_id": "match", "title": "Otters vs Kites", "outcomes": ["Otters", "Kites"]}


def past_events(count, **fields):
    """Resolved after every listed model's training, with no frozen sources."""
    return [
        {
            "event_id": f"match-{number}",
            "title": f"Otters vs Kites, game {number}",
            "outcomes": ["Otters", "Kites"],
            "snapshot_time": f"{CUTOFF}T00:00:00Z",
            "close_time": "2026-06-09T21:17:43Z",
            "resolved_outcome": {"value": ["Kites" if number % 3 else "Otters"]},
            **fields,
        }
        for number in range(count)
    ]


def story(fact):
    return f"Otters and Kites are getting ready for their match. {fact} Both clubs expect a full ground."


def add_clean_pages(web, count):
    for number in range(count):
        text = story(f"CLEAN{number} is the word from training.")
        web.add(
            f"https://paper{number}.example/preview", text, date="2026-05-20", captures={"2026-05-21": text}
        )


def write_news_forecaster(folder):
    """Copy a user's forecaster and its variant file to a folder, and return the variant's path."""
    shutil.copytree(Path(__file__).parent / "aws/forecasters", folder, dirs_exist_ok=True)
    return folder / "news.toml"


def yes_no_events(count):
    return past_events(count, outcomes=["Yes", "No"], resolved_outcome={"value": ["Yes"]})


def mixed_events(count):
    """Resolved questions of each kind in turn: labels, a bounded number, a count and a date."""
    kinds = (
        {},
        {"outcomes": None, "type": "numeric", "min": 0, "max": 100, "unit": "%", "resolved_outcome": 47.5},
        {"outcomes": None, "type": "discrete", "min": 0, "max": 9, "unit": "goals", "resolved_outcome": 0},
        {
            "outcomes": None,
            "type": "date",
            "min": "2026-01-01",
            "max": "2027-01-01",
            "resolved_outcome": "2026-02-03",
        },
    )
    return [event | kinds[at % 4] for at, event in enumerate(past_events(count))]


def write_news(count):
    """Write documents from one site, each captured before `past_events`' cutoff and again after it."""
    rows = [
        {"url": f"https://news.example/{n}", "title": f"Match {n}", "observed_at": at}
        | {"text": story(f"Otters say {word}{n} of match {n}. {' '.join(f'w{n}x{k}' for k in range(20))}.")}
        for n in range(count)
        for word, at in (("CLEAN", "2026-02-20"), ("LEAK", "2026-11-01"))
    ]
    Path("news.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "news.jsonl"
