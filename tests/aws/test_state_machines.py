"""The state machines, before a validator of Amazon States Language. moto accepts much that AWS does not."""

import subprocess

import pytest

from tests.aws.template import ROOT

pytestmark = pytest.mark.built

VALIDATOR = ("npx", "--yes", "asl-validator@4.0.0")


def validate(definition):
    return subprocess.run(
        [*VALIDATOR, "--json-definition", definition], capture_output=True, text=True, cwd=ROOT
    )


@pytest.mark.parametrize("machine", ["ReplayMachine", "LiveMachine"])
def test_a_machine_is_valid_and_a_broken_copy_is_not(stack, machine):
    definition = stack.template.definition(machine)
    checked = validate(definition)

    assert checked.returncode == 0, checked.stdout + checked.stderr
    assert validate(definition.replace('"Next"', '"Then"', 1)).returncode
