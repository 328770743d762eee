"""`make deploy` and `foresay doctor`, with git for real and stand-ins for make and sam."""

import os
import shutil
import subprocess

import boto3
import pytest

from scripts import deploy
from tests.aws.template import ROOT
from tests.fakes import models, web


@pytest.fixture
def checkout(tmp_path, stack, monkeypatch):
    root, tools = tmp_path / "checkout", tmp_path / "tools"
    (root / ".aws-sam/build/CoreLayer").mkdir(parents=True)
    (root / ".aws-sam/build/CoreLayer/code.py").write_text("pass")
    (root / "samconfig.toml").write_text(
        (ROOT / "samconfig.toml").read_text().replace("foresay-dev", stack.name)
    )
    (root / ".env").write_text(f"ANTHROPIC_API_KEY={models.KEY}\nTAVILY_API_KEY={web.KEY}\n")
    shutil.copy(ROOT / ".gitignore", root)
    shutil.copy(ROOT / "template.yaml", root)
    tools.mkdir()
    for tool in ("make", "sam"):
        (tools / tool).write_text(
            f'#!/bin/sh\necho {tool} "$@" >> {tmp_path}/called\nexit ${{FAIL_{tool}:-0}}\n'
        )
        (tools / tool).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")
    git(tmp_path, "init", "--bare", "remote")
    git(root, "init")
    git(root, "add", ".")
    git(root, "commit", "-m", "First")
    git(root, "remote", "add", "origin", tmp_path / "remote")
    git(root, "push", "origin", "HEAD")
    stack.template.names["Commit"] = git(root, "rev-parse", "--short=12", "HEAD")
    return root


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


def stored(stack):
    found = boto3.client("ssm").get_parameters_by_path(
        Path=f"/foresay/{stack.name}", Recursive=True, WithDecryption=True
    )
    return {
        p["Name"].split("/", 3)[3]: p["Value"] for p in found["Parameters"] if p["Type"] == "SecureString"
    }


def test_a_deploy_stores_secrets_stamps_the_commit_and_smoke_tests(
    checkout, stack, world, capsys, foresay, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")
    world.models.workspace = "wrkspc_1"
    # A real deploy restarts the functions; here they reread their secrets instead.
    monkeypatch.setattr("foresay.lambdas.runtime.SECRETS_MAX_AGE_S", 0)
    assert deploy.main([], checkout) == 0

    printed, secrets = capsys.readouterr().out, stored(stack)
    assert secrets["keys/ANTHROPIC_API_KEY"] == models.KEY
    assert secrets["console/FORESAY_CONSOLE_TOKEN"] in printed
    assert models.KEY not in printed
    assert "by panel came back ok" in printed
    assert f"{world.url}/gateway/predict?token={secrets['predict/FORESAY_PREDICT_TOKEN']}" in printed
    made, deployed = (checkout.parent / "called").read_text().splitlines()
    assert made == "make test build"
    # A parameter that is left out would keep whatever value it last had.
    assert {'MonthlyUsd="20"', 'Arena="off"', 'Variant=""'} <= set(deployed.split())
    assert f'Commit="{stack.template.names["Commit"]}"' in deployed
    states = {c["name"]: c["state"] for c in foresay("doctor", "--stack", stack.name).ok["checks"]}
    assert {state for name, state in states.items() if name.startswith("stack")} == {"ok"}


@pytest.mark.parametrize(
    "fault", ["uncommitted", "no remote", "is live", "make test", "the layer is", "Arnea=on"]
)
def test_a_failed_check_changes_nothing(checkout, stack, capsys, monkeypatch, fault):
    if fault == "uncommitted":
        (checkout / "new").touch()
    elif fault == "no remote":
        git(checkout, "commit", "--allow-empty", "-m", "Unpushed")
    elif fault == "is live":
        stack.template.names["Commit"] = "0123456789ab"
    elif fault == "Arnea=on":
        config = checkout / "samconfig.toml"
        config.write_text(config.read_text().replace("DailyUsd=1", fault))
    elif fault == "make test":
        monkeypatch.setenv("FAIL_make", "1")
    else:
        monkeypatch.setattr(deploy, "MAX_LAYER_BYTES", 1)

    assert deploy.main([], checkout) != 0
    assert fault in capsys.readouterr().err
    assert stored(stack) == {}


def test_doctor_names_a_missing_stack(stack, foresay):
    ran = foresay("doctor", "--stack", "nowhere")
    assert ran.code == 1
    assert "make deploy" in ran.json["checks"][-1]["advice"]
