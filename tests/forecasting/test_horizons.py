"""The horizons of one question share their research and their model calls."""

import foresay as package
from tests.datasets.samples import write_one_question_with_horizons
from tests.fakes.models import by_the_schema


def test_each_horizon_takes_its_own_answer_from_calls_that_are_paid_once(foresay, keys, world, tmp_path):
    keys("anthropic", "tavily")
    days = write_one_question_with_horizons(tmp_path / "bench")
    world.fred.publish("RATE", "2026-03-10", {"2026-03-09": 4.321})
    chances = dict(zip(days, (0.2, 0.7), strict=True))
    answer = {"horizons": [{"date": day, "p_yes": p} for day, p in chances.items()]}
    world.models.answer = lambda asked: answer if asked.role == "trial" else by_the_schema(asked)

    run = package.load_run(foresay("replay", "bench", "--variant", "panel").ok["run_id"])

    assert {row["id"][-10:]: row["probability"] for row in run.rows() if row["outcome"] == "Yes"} == chances
    assert sorted(asked.role for asked in world.models.asked) == ["critic", "planner", *["trial"] * 3]
    assert len(world.searches()) == 2
    assert all(day in world.models.prompts("trial")[0] for day in [*days, "4.321"])
