"""`make deploy`: check, store the secrets, deploy, and smoke-test the result."""

import argparse
import secrets
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import httpx
import yaml

from foresay.api.stacks import secret_path
from foresay.domain.errors import ForesayError, InputError
from foresay.llm.routing import PROVIDERS
from foresay.services.stack import stack_outputs
from foresay.settings import SECRET_NAMES, Settings, read_settings
from foresay.storage.aws import aws_client, aws_errors
from foresay.wiring import App

# Lambda allows 250 MiB for a function and its layers, unzipped.
MAX_LAYER_BYTES = 245 * 2**20
_SMOKE_EVENT = {"title": "Will a fair coin land heads?", "outcomes": ["Yes", "No"]}


@dataclass
class Deployment:
    """One deployment of the current commit to a stage named in samconfig.toml."""

    root: Path
    stage: str
    force: bool

    def run(self) -> None:
        config = self._config()
        stack, settings = config["stack_name"], read_settings(self.root / ".env")
        parameters = self._parameters(config.get("parameter_overrides", []))
        commit = self._check_tree()
        self._check_live_commit(stack, commit)
        self._call("make", "test", "build")
        self._check_layer()
        token = self._store_secrets(stack, settings)
        predict_token = _predict_token(stack)
        parameters |= {"Commit": commit, "DeployedAt": f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"}
        try:
            overrides = [f'{name}="{value}"' for name, value in parameters.items()]
            self._call("sam", "deploy", "--config-env", self.stage, "--parameter-overrides", *overrides)
            outputs = stack_outputs(stack)
            outcome = _smoke_test(outputs["Url"], commit, token, predict_token)
        finally:
            print(f"\nNew console token, kept at {secret_path(stack, 'FORESAY_CONSOLE_TOKEN')}:\n  {token}")
        print(f"\nDeployed {commit} to {stack}. {outcome}")
        print(f"  Endpoint  {outputs['Url']}/predict?token={predict_token}")
        print(f"  Console   {outputs['Url']}/dashboard")
        if "LongUrl" in outputs:
            print(f"  Long URL  {outputs['LongUrl']}predict?token={predict_token}")
        print(f"Next: foresay replay DATASET --variant baseline --stack {stack}")

    def _config(self) -> dict[str, Any]:
        stages = tomllib.loads((self.root / "samconfig.toml").read_text())
        if not isinstance(stages.get(self.stage), dict):
            raise InputError(f"samconfig.toml has no stage {self.stage!r}")
        return dict(stages[self.stage]["deploy"]["parameters"])

    def _parameters(self, overrides: Sequence[str]) -> dict[str, str]:
        """Return a value for every template parameter, since SAM keeps the old value of any left out."""
        declared = yaml.load((self.root / "template.yaml").read_text(), yaml.BaseLoader)["Parameters"]
        parameters = {name: spec["Default"] for name, spec in declared.items()}
        for override in overrides:
            name, equals, value = override.partition("=")
            if not equals or name not in parameters or '"' in value.strip('"'):
                raise InputError(
                    f"samconfig.toml: parameter_overrides must be a list of Name=value, with names from"
                    f" template.yaml; it has {override!r}"
                )
            parameters[name] = value.strip('"')
        return parameters

    def _check_tree(self) -> str:
        """Return the current commit. Refuse it if there are uncommitted changes or it is not pushed."""
        changed = self._git("status", "--porcelain")
        if changed:
            raise InputError(f"the tree has uncommitted changes; commit them first:\n{changed}")
        if not self._git("branch", "--remotes", "--contains", "HEAD"):
            raise InputError("this commit is on no remote; push it first, so that what is live can be found")
        return self._git("rev-parse", "--short=12", "HEAD")

    def _check_live_commit(self, stack: str, commit: str) -> None:
        """Refuse to replace a live commit that this one does not contain, unless forced."""
        try:
            live = httpx.get(f"{stack_outputs(stack)['Url']}/healthz", timeout=30).json()["commit"]
        except (InputError, KeyError, ValueError, httpx.HTTPError):
            print(f"Nothing answers at {stack} yet.")
            return
        print(f"Live: {live}. Local: {commit}.")
        contained = subprocess.run(["git", "merge-base", "--is-ancestor", str(live), commit], cwd=self.root)
        if live and contained.returncode and not self.force:
            raise InputError(
                f"{live} is live and is not part of {commit}; pull it, or roll back with FORCE=1"
            )

    def _check_layer(self) -> None:
        size = layer_bytes(self.root / ".aws-sam/build/CoreLayer")
        if not 0 < size <= MAX_LAYER_BYTES:
            raise InputError(
                f"the layer is {size / 2**20:.0f} MiB; it must be 1 to {MAX_LAYER_BYTES // 2**20}"
            )

    def _store_secrets(self, stack: str, settings: Settings) -> str:
        """Store the local secrets in SSM, and return a new console token.

        A secret that is not set locally keeps its stored value.
        """
        token = secrets.token_urlsafe(32)
        values = {name: settings.variable(name) for name in _secret_names(settings)}
        values["FORESAY_CONSOLE_TOKEN"] = token
        ssm = aws_client("ssm")
        for name, value in values.items():
            if value:
                with aws_errors(f"storing {name}"):
                    ssm.put_parameter(
                        Name=secret_path(stack, name), Value=value, Type="SecureString", Overwrite=True
                    )
                print(f"Stored {name}.")
        return token

    def _git(self, *arguments: str) -> str:
        return subprocess.run(
            ["git", *arguments], cwd=self.root, capture_output=True, text=True
        ).stdout.strip()

    def _call(self, *command: str) -> None:
        if subprocess.run(command, cwd=self.root).returncode:
            raise ForesayError(f"`{' '.join(command[:3])}` failed")


def _predict_token(stack: str) -> str:
    """Return the stack's token for `/predict`. A new one is made only once, since the arena keeps the URL."""
    ssm, path = aws_client("ssm"), secret_path(stack, "FORESAY_PREDICT_TOKEN")
    with aws_errors("keeping FORESAY_PREDICT_TOKEN"):
        with suppress(ssm.exceptions.ParameterAlreadyExists):
            ssm.put_parameter(Name=path, Value=secrets.token_urlsafe(32), Type="SecureString")
        return str(ssm.get_parameter(Name=path, WithDecryption=True)["Parameter"]["Value"])


def _secret_names(settings: Settings) -> list[str]:
    """Return the variables that the stack reads from SSM, with those that models.toml names."""
    names = {*SECRET_NAMES, "ANTHROPIC_WORKSPACE_ID", *(each.key_variable for each in PROVIDERS.values())}
    names |= {model.key_variable for model in App(settings).models.table.all.values()}
    # On the stack, Bedrock takes the function's role, which does not expire as a token does.
    names.discard(PROVIDERS["bedrock"].key_variable)
    return sorted(filter(None, names))


def layer_bytes(folder: Path) -> int:
    """Return the total size of the files in a built layer."""
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _smoke_test(url: str, commit: str, console_token: str, predict_token: str | None) -> str:
    """Check the deployed stack's health, its console and one real forecast, and describe the result."""
    try:
        with httpx.Client(base_url=url, timeout=35, headers={"Accept": "application/json"}) as client:
            health = client.get("/healthz").raise_for_status().json()
            headers = {"Authorization": f"Bearer {predict_token}"} if predict_token else {}
            reply = client.post("/predict", json=_SMOKE_EVENT, headers=headers).raise_for_status().json()
            client.get("/dashboard", headers={"Authorization": f"Bearer {console_token}"}).raise_for_status()
            faults = {
                f"/healthz reports {health['commit']}, not {commit}": health["commit"] != commit,
                f"the forecast fell back ({reply['reasons']})": reply["status"] == "fallback",
                "the console is open without a token": client.get("/dashboard").status_code != 401,
            }
    except httpx.HTTPError as error:
        raise ForesayError(f"deployed, but the smoke test failed: {error}") from None
    found = [fault for fault, present in faults.items() if present]
    if found:
        raise ForesayError(f"deployed, but {'; '.join(found)}. Run `foresay doctor`.")
    return f"A test forecast by {health['variant']} came back {reply['status']}."


def main(arguments: Sequence[str], root: Path) -> int:
    """Deploy, and return the exit status: 0 done, 1 failed, 2 bad input."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stage", default="dev")
    parser.add_argument("--force", action="store_true", help="replace a live commit that this one lacks")
    options = parser.parse_args(arguments)
    try:
        Deployment(root, options.stage, options.force).run()
    except ForesayError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], Path(__file__).parents[1]))
