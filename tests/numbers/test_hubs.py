"""A forecast hub's folder as a dataset, its teams' files as sides, and our own entry to it."""

import csv
import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from foresay.domain.distribution import LEVELS
from tests.fakes.hubs import Hubs

ADMISSIONS = ("--where", "target=wk inc covid hosp")


def write_hub(folder, first=date(2026, 1, 3), revision=lambda vintage: 0, vintages=8):
    """A weekly hub with two places. Each Wednesday publishes the weeks up to the Saturday before."""
    rounds = [first + timedelta(weeks=n) for n in range(12)]
    ids = {
        "origin_date": list(map(str, rounds)),
        "location": ["01", "US"],
        "horizon": [-1, 0, 1],
        "target": ["cases"],
    }
    task = {
        "task_ids": {name: {"optional": values} for name, values in ids.items()},
        "output_type": {
            "quantile": {
                "output_type_id": {"required": [0.1, 0.5, 0.9]},
                "value": {"type": "integer", "minimum": 0},
            }
        },
        "target_metadata": [{"target_id": "cases", "target_keys": {"target": "cases"}, "time_unit": "week"}],
    }
    config = {"round_id": "origin_date", "model_tasks": [task], "submissions_due": {"start": -6, "end": -3}}
    lines = ["as_of,date,location,target,observation"]
    for number, saturday in enumerate(rounds[:vintages]):
        for back, place in ((back, place) for back in range(1, 10) for place in ("01", "US")):
            value = 100 + 3 * (number - back) + revision(number)
            lines.append(
                f"{saturday - timedelta(days=3)},{saturday - timedelta(weeks=back)},{place},cases,{value}"
            )
    for name, text in {
        "hub-config/tasks.json": json.dumps({"rounds": [config]}),
        "target-data/time-series.csv": "\n".join(lines),
    }.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    return folder


def test_the_hubs_own_teams_score_as_published(shared, foresay):
    teams = shared / "covid-hub/model-output"
    result = foresay("compare", teams / "CovidHub-baseline", teams / "CovidHub-ensemble").ok
    assert (result["score_a"], result["score_b"], result["n_forecasts"]) == pytest.approx(
        (59.7271, 45.0013, 2756), abs=1e-4
    )
    crowd = foresay("score", teams / "Metaculus-cp", "--against", shared / "covid-hub").ok
    assert (crowd["wis"], crowd["coverage"]["50"], crowd["coverage"]["90"]) == pytest.approx(
        (1389.7364, 0.6667, 1), abs=1e-4
    )


def test_the_keyless_model_beats_the_hubs_baseline_on_the_latest_rounds(shared, foresay):
    hub = shared / "covid-hub"
    rounds = ("--where", "as_of>2025-11-15", "--where", "as_of<2026-01-31")
    ours = foresay("replay", hub, "--variant", "baseline", *ADMISSIONS, *rounds).ok["variants"]["baseline"]
    assert (ours["n_forecasts"], ours["doubts"], ours["evidence"]) == (11 * 53 * 4, {}, "frozen")
    assert ours["wis"] < 0.9 * 50.7
    assert 0.83 <= ours["coverage"]["90"] <= 0.95


def test_no_later_vintage_changes_a_forecast(foresay):
    Path("mine.py").write_text(
        "from foresay import Distribution\n"
        "def forecast(question, ctx):\n"
        "    return Distribution.from_samples(ctx.series(question.series[0]).values.values())\n"
    )
    made = []
    for name, revision in (("a", lambda vintage: 0), ("b", lambda vintage: 500 * (vintage > 3))):
        variants = ("--variant", "baseline", "--variant", "mine.py:forecast")
        report = foresay("replay", write_hub(name, revision=revision), *variants, "--run-id", name).ok[
            "report"
        ]
        lines = map(json.loads, Path(report).with_name("forecasts.jsonl").read_text().splitlines())
        made.append({(line["variant"], line["id"]): line["quantiles"] for line in lines})
    changed = {name[:10] for (_, name), quantiles in made[0].items() if made[1][_, name] != quantiles}
    assert min(changed) == "2026-01-31"


def test_an_export_meets_tasks_json_and_scores_as_a_team(foresay):
    hub = write_hub("hub")
    run = foresay("replay", hub, "--variant", "baseline", "--run-id", "r").ok["variants"]["baseline"]
    files = foresay(
        "export", "r", "--format", "hubverse", "--organization", "Our lab", "--out", "hub/model-output"
    ).ok["files"]
    assert files[0] == "hub/model-output/Our_lab-baseline/2026-01-03-Our_lab-baseline.csv"
    rows = list(csv.DictReader(Path(files[0]).read_text().splitlines()))
    assert set(rows[0]) == {
        "origin_date",
        "location",
        "horizon",
        "target",
        "output_type",
        "output_type_id",
        "value",
    }
    assert {row["output_type_id"] for row in rows} == {"0.1", "0.5", "0.9"}
    assert all(row["value"].isdigit() and row["location"] in ("01", "US") for row in rows)
    assert foresay("score", "hub/model-output/Our_lab-baseline").ok["wis"] == pytest.approx(
        run["wis"], rel=0.05
    )


def test_a_teams_file_may_have_decimal_commas_and_a_bad_row(foresay):
    assert foresay("replay", write_hub("hub"), "--variant", "baseline", "--run-id", "r").ok
    exported = foresay("export", "r", "--format", "hubverse", "--organization", "L", "--out", "out").ok
    file = Path(exported["files"][0])
    rows = list(csv.DictReader(file.read_text().splitlines()))

    def score(separator, mark, *flags):
        lines = [rows[0], *(row.values() for row in rows)]
        file.write_text("\n".join(separator.join(line).replace(".", mark) for line in lines))
        return foresay("score", str(file), "--against", "hub", *flags)

    for row in rows:
        row["value"] += ".125"
    assert score(";", ",").ok["wis"] == score(",", ".").ok["wis"]
    rows[0]["value"] = "NA"
    assert "row 2: value" in score(",", ".").err
    assert "Bad rows that were skipped: 1." in score(",", ".", "--skip-bad-rows").ok["warnings"]


def test_forecast_does_the_open_round_alone(foresay):
    due_in_three_days = datetime.now(UTC).date() + timedelta(days=6)
    hub = write_hub("hub", first=due_in_three_days - timedelta(weeks=8))
    result = foresay("forecast", hub, "--variant", "baseline", "--out", "f.jsonl").ok
    lines = [json.loads(line) for line in Path("f.jsonl").read_text().splitlines()]
    assert [line["id"][:10] for line in lines] == [str(due_in_three_days)] * 4
    assert result["variants"]["baseline"]["doubts"] == {}
    assert list(lines[0]["quantiles"]) == list(map(str, LEVELS))


def test_the_halves_of_a_hub_are_whole_rounds(foresay):
    foresay("replay", write_hub("hub"), "--variant", "baseline", "--run-id", "r").ok
    halves = []
    for half in ("dev", "test"):
        foresay("export", "r", "--split", half, "--out", half).ok
        halves.append({json.loads(line)["id"][:10] for line in Path(half).read_text().splitlines()})
    assert halves[0].isdisjoint(halves[1])


def test_pulling_a_hub_fetches_no_teams_files(foresay, world):
    github = Hubs(world).github
    github |= {
        f"lab/flu-hub/{path.relative_to('hub')}": path.read_bytes()
        for path in Path(write_hub("hub")).rglob("*.*")
    }
    foresay("datasets", "pull", "lab/flu-hub").ok
    assert foresay("replay", "flu-hub", "--variant", "baseline").ok["variants"]["baseline"]["wis"]
    assert not any("model-output" in call.path for call in world.calls("github"))


def test_parquet_without_its_extra_says_so(shared, foresay, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "foresay[parquet]" in foresay("replay", shared / "covid-hub", "--variant", "baseline").err


@pytest.mark.opt_in
def test_the_chronos_example(shared):
    """CHRONOS_PYTHON has chronos-forecasting and Foresay installed, and CHRONOS_MODEL is the model's
    folder."""
    if not os.environ.get("CHRONOS_PYTHON"):
        pytest.skip("set CHRONOS_PYTHON and CHRONOS_MODEL")
    shutil.copytree(Path(__file__).parents[2] / "examples/chronos", ".", dirs_exist_ok=True)
    Path("chronos-2").symlink_to(os.environ["CHRONOS_MODEL"])
    order = [
        "replay",
        shared / "covid-hub",
        "--variant",
        "chronos.toml",
        *ADMISSIONS,
        "--where",
        "as_of>2026-02-20",
    ]
    done = subprocess.run(
        [os.environ["CHRONOS_PYTHON"], "-m", "foresay", *order, "--json"], capture_output=True, check=True
    )
    [scores] = json.loads(done.stdout)["variants"].values()
    assert (scores["n_failed"], scores["doubts"], scores["n_numbers"]) == (0, {}, 53)
