"""Bill a whole A/B study against the fakes, and check `--estimate` against that bill.

The prices and the model's answers are published trials, so `adaptive` stops where it would on real ones.
The scores mean nothing, since the answers do not depend on the prompt.
"""

import csv
import itertools
import json
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from statistics import fmean

from benchmarks.measure import ISOLATED, with_target
from tests.fakes.models import by_the_schema
from tests.fakes.world import World

EVENTS, MOST_USD, MOST_ERROR_PERCENT = 1200, 50, 25
ARMS = ("lean", "lean:prompt=step_by_step")
SEARCH_USD = 0.008
# What the first release's `--estimate` assumes of one such call. The fakes must use at least as much.
ASSUMED_READ, ASSUMED_THINKING, ASSUMED_ANSWER = 3050, 512, 217
FAKE_CHARS_PER_TOKEN = 2.5
_TRIALS = Path(__file__).parents[2] / "shared/data/published-runs/blf-trials.csv"


def bill():
    if not _TRIALS.exists():
        yield f"skipped: {_TRIALS} is missing"
        return
    with _TRIALS.open() as file:
        rows = list(itertools.islice(itertools.cycle(csv.DictReader(file)), EVENTS))
    with closing(World()) as world, tempfile.TemporaryDirectory() as home:
        Path(home, "events.json").write_text(json.dumps([_event(*each) for each in enumerate(rows)]))
        _add_pages(world)
        world.models.answer, world.models.thinking_tokens = _published_answers(rows), ASSUMED_THINKING
        settings = ISOLATED | world.environment("anthropic", "tavily") | {"FORESAY_HOME": home}
        estimate = _replay(settings, "--estimate")
        result = _replay(settings)
        repeat = _replay(settings, "--estimate")

        asked, searches = world.models.asked, len(world.searches())
        models_usd, search_usd = world.models.bill / 1e6, searches * SEARCH_USD
        batches = world.models.batches.submitted
        batched = sum(len(batch.requests) for batch in batches)
    read = fmean(len(each.system + each.prompt) / FAKE_CHARS_PER_TOKEN for each in asked)
    made = [scores["n_forecasts"] for scores in result["variants"].values()]
    # One direct call proves each large batch.
    if read < ASSUMED_READ or made != [EVENTS] * len(ARMS) or batched + len(batches) < len(asked):
        sys.exit(
            f"not the intended study: {read:.0f} tokens a prompt, {made} forecasts, {batched} batched calls"
        )

    usd = models_usd + search_usd
    error = 100 * abs(estimate["estimate_usd"] - usd) / usd
    yield f"{' beside '.join(ARMS)}, {EVENTS:,} events, --batch: {with_target(usd, MOST_USD, ' USD')}"
    yield (
        f"${models_usd:.2f} for {len(asked):,} calls of {read:,.0f} tokens in and"
        f" {ASSUMED_THINKING + ASSUMED_ANSWER} out; ${search_usd:.2f} for {searches:,} searches;"
        f" the ledger booked ${result['spent_usd']:.2f}"
    )
    yield (
        f"estimated at ${estimate['estimate_usd']:.2f} (${estimate['worst_usd']:.2f} at worst), off by"
        f" {with_target(error, MOST_ERROR_PERCENT, '%')}; a repeat at ${repeat['estimate_usd']:.2f}"
    )


def _replay(settings, *options):
    variants = [word for name in ARMS for word in ("--variant", name)]
    study = ["replay", "events.json", *variants, "--batch", "--max-usd", str(MOST_USD), "--json", *options]
    command = [sys.executable, "-m", "foresay", *study]
    ended = subprocess.run(
        command, env=settings, cwd=settings["FORESAY_HOME"], capture_output=True, text=True
    )
    if ended.returncode:
        sys.exit(ended.stderr)
    return json.loads(ended.stdout)


def _event(number, row):
    """Make a published row an event of its own, dated after the model's training."""
    price = float(row["price"])
    return {
        "event_id": f"event-{number}",
        "title": f"{number}: {row['title']}",
        "outcomes": ["Yes", "No"],
        "crowd": {"Yes": price, "No": 1 - price},
        "snapshot_time": "2026-06-01T00:00:00Z",
        "close_time": "2026-06-09T00:00:00Z",
        "resolved_outcome": {"value": ["Yes" if row["result"] == "1" else "No"]},
    }


def _add_pages(world):
    for number in range(5):
        text = f"Report {number}. " + "Officials said that talks would go on. " * 30
        url = f"https://paper{number}.example/report"
        world.web.add(url, text, date="2026-05-20", captures={"2026-05-21": text})


def _published_answers(rows):
    """Return a model that gives a row's trials in turn: 1 to 3 to one prompt, and 5 to 3 to the other."""
    draws = Counter()

    def answer(asked):
        row = rows[int(asked.title.partition(":")[0])]
        draws[asked.title, asked.system] += 1
        draw = draws[asked.title, asked.system]
        p = float(row[f"trial_{6 - draw if 'short analysis' in asked.system else draw}"])
        numbers = [{"outcome": "Yes", "probability": p}, {"outcome": "No", "probability": round(1 - p, 6)}]
        reply = by_the_schema(asked) | {"probabilities": numbers, "rationale": ""}
        padding = round(ASSUMED_ANSWER * FAKE_CHARS_PER_TOKEN) + 1 - len(json.dumps(reply))
        return reply | {"rationale": "." * padding}

    return answer
