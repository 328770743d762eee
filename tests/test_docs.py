"""The manual's links lead somewhere, and it names what the product has."""

import json
import re
from pathlib import Path

import pytest
from typer.main import get_command

import foresay
from foresay.cli.main import app, run
from foresay.domain.forecast import Reason
from foresay.forecasters.agent import AgentSettings
from foresay.forecasters.panel.settings import PanelSettings
from foresay.forecasting.variants import built_in
from foresay.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = get_command(app)
SET_BY_THE_STACK = {"BUCKET", "TABLE", "STATE_MACHINE", "PREDICT_FUNCTION", "COMMIT"}


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.+)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def text_of(page, section=None):
    text = (ROOT / "docs" / page).read_text()
    return text.split(f"\n## {section}\n")[1].split("\n## ")[0] if section else text


def in_first_column(text):
    return set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|[^|]+", text, re.MULTILINE))))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_take_the_options_that_are_shown(page):
    unknown = []
    for line in re.findall(r"(?:^|`|bin/)foresay ([a-z][^`#\n]*)", page.read_text(), re.MULTILINE):
        command, words = COMMANDS, line.split()
        while words and words[0] in getattr(command, "commands", ()):
            command = command.commands[words.pop(0)]
        known = {"--help", *(name for option in command.params for name in option.opts)}
        unknown += [(line, name) for name in re.findall(r"--[a-z-]+", line) if name not in known]
    assert unknown == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", PAGES[0].read_text())
    assert set(listed) == {page.name for page in PAGES[1:]}


@pytest.mark.parametrize(("variant", "declared"), [("panel", PanelSettings), ("agent", AgentSettings)])
def test_every_setting_of_a_variant_has_its_help(variant, declared, capsys):
    filled_in = {"name", "description", "prompt_text", "source_hash"}
    assert run(["variants", "settings", variant, "--json"]) == 0
    assert set(json.loads(capsys.readouterr().out)["settings"]) == set(declared.model_fields) - filled_in


def test_every_built_in_variant_is_named():
    assert set(built_in()) <= set(re.findall(r"`(\w+)`", text_of("variants.md", "Built in")))


def test_the_manual_is_short():
    assert sum(len(page.read_text().split()) for page in PAGES) < 30_000


def test_every_setting_is_described_and_is_in_the_example():
    names = {name.upper() for name in Settings.model_fields}
    names -= {f"FORESAY_{name}" for name in SET_BY_THE_STACK}
    assert in_first_column(text_of("settings.md", "Settings")) == names
    assert set(re.findall(r"^(\w+)=", (ROOT / ".env.example").read_text(), re.MULTILINE)) == names


def test_the_public_names_are_listed_and_include_those_that_were_released():
    released = {"predict", "ForesayAgent", "ForesayError", "InputError", "__version__"}
    assert in_first_column(text_of("settings.md", "Python")) == set(foresay.__all__) >= released


def test_the_runbook_explains_every_reason():
    assert in_first_column(text_of("runbook.md", "Reasons")) == {*Reason, "ok", "degraded", "fallback"}
