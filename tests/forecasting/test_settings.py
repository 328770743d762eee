"""A forecaster declares its own settings, and the built-in ones use only public names."""

import ast
import json
from pathlib import Path

import pytest

import foresay as package
from foresay import toolkit
from tests.samples import past_events

DECLARING = """
import foresay, pydantic

class Settings(foresay.Variant):
    lean: float = pydantic.Field(0.6, ge=0, le=1, description="The first outcome's probability.")

@foresay.takes(Settings)
def forecast(question, ctx):
    return {question.labels[0]: ctx.variant.lean, question.labels[1]: 1 - ctx.variant.lean}

def undeclared(question, ctx):
    return {question.labels[0]: ctx.variant.trials / 10, question.labels[1]: 1 - ctx.variant.trials / 10}
"""


@pytest.fixture
def replay(foresay):
    Path("mine.py").write_text(DECLARING)
    Path("past.json").write_text(json.dumps(past_events(1)))
    return lambda variant: foresay("replay", "past.json", "--variant", variant, "--out", "made.jsonl")


@pytest.mark.parametrize(
    ("variant", "first"),
    [
        ("mine.py:forecast", 0.6),
        ("mine.py:forecast:lean=0.9", 0.9),
        ("mine.py:forecast:options.lean=0.8", 0.8),
        ("mine.py:undeclared", 0.1),
        ("mine.py:undeclared:trials=3", 0.3),
    ],
)
def test_a_forecaster_reads_its_settings_from_its_variant(replay, variant, first):
    assert replay(variant).code == 0
    assert next(iter(json.loads(Path("made.jsonl").read_text())["probabilities"].values())) == first


@pytest.mark.parametrize(
    ("variant", "cause"),
    [
        ("mine.py:forecast:lean=2", "lean"),
        ("mine.py:forecast:trials=3", "trials is not a setting"),
        ("agent:planner=true", "planner is not a setting"),
        ("panel:method=market", 'forecaster = "market"'),
        ("panel:method=model", "leave it out"),
    ],
)
def test_a_bad_or_unknown_setting_is_refused_by_name(replay, variant, cause):
    refused = replay(variant)

    assert refused.code == 2 and cause in refused.err


def test_the_built_in_forecasters_import_only_public_names_and_their_own_folder():
    public = {"foresay": package.__all__, "foresay.toolkit": toolkit.__all__}
    files = list(Path(package.__file__).with_name("forecasters").rglob("*.py"))
    imported = {
        (node.module if isinstance(node, ast.ImportFrom) else alias.name, alias.name)
        for file in files
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    ours = {(module, name) for module, name in imported if module.partition(".")[0] == "foresay"}

    assert ("foresay", "Context") in ours
    assert not {
        (module, name)
        for module, name in ours
        if not module.startswith("foresay.forecasters") and name not in public.get(module, ())
    }


@pytest.mark.parametrize("name", ["panel", "agent", "baseline"])
def test_a_shown_variant_has_every_setting_and_loads_as_the_same(foresay, name):
    shown = foresay("variants", "show", name).ok
    Path("copy.toml").write_text(foresay("variants", "show", name, as_json=False).out)

    assert foresay("variants", "settings", name).ok["settings"].keys() <= shown.keys()
    assert foresay("variants", "show", "copy.toml").ok["hash"] == shown["hash"]
