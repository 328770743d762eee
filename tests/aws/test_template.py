"""Promises about the stack that only its template can keep."""

import re

import pytest

from foresay.runtime.journal import SCOPED_TTL_S
from tests.aws.template import ACCOUNT, REGION, ROOT, Template

FREE_WHEN_IDLE = {
    *("AWS::Serverless::Function", "AWS::Serverless::LayerVersion", "AWS::Serverless::HttpApi"),
    *("AWS::Serverless::StateMachine", "AWS::IAM::ManagedPolicy", "AWS::S3::BucketPolicy"),
    *("AWS::SNS::Topic", "AWS::Budgets::Budget"),
}
STORAGE_AND_ALARMS = {
    "AWS::S3::Bucket",
    "AWS::DynamoDB::Table",
    "AWS::Logs::LogGroup",
    "AWS::CloudWatch::Alarm",
}
SECRETS = f"arn:aws:ssm:{REGION}:{ACCOUNT}:parameter/foresay/s"


@pytest.fixture(scope="module")
def template():
    return Template(
        "s", **{"Bucket": "b", "Bucket.Arn": "arn:aws:s3:::b", "Table": "t", "Table.Arn": "table"}
    )


def test_only_storage_and_alarms_cost_anything_while_idle(template):
    assert {
        resource["Type"] for resource in template.resources.values()
    } <= FREE_WHEN_IDLE | STORAGE_AND_ALARMS
    text = (ROOT / "template.yaml").read_text()
    assert not any(word in text for word in ("Provisioned", "SnapStart", "VpcConfig", "KMS"))
    assert {template.names[name] for name in ("Arena", "Shadow", "LongUrl")} == {"off"}


def test_a_journals_file_outlives_the_row_that_names_it(template):
    rules = template.resources["Bucket"]["Properties"]["LifecycleConfiguration"]["Rules"]
    [days] = [rule["ExpirationInDays"] for rule in rules if rule.get("Prefix") == "cache/expiring/"]

    assert days * 86_400 > SCOPED_TTL_S


def test_the_bucket_is_private_encrypted_and_outlives_the_stack(template):
    bucket = template.resources["Bucket"]
    assert bucket["DeletionPolicy"].startswith("Retain")
    assert set(bucket["Properties"]["PublicAccessBlockConfiguration"].values()) == {True}
    assert "BucketEncryption" in bucket["Properties"]


def test_each_function_has_a_log_that_expires_and_no_wildcard_action(template):
    for name, function in template.of_type("AWS::Serverless::Function").items():
        group = template.resources[function["Properties"]["LoggingConfig"]["LogGroup"]["Ref"]]
        assert "RetentionInDays" in group["Properties"]
        assert not any("*" in str(s["Action"]) or s["Resource"] == "*" for s in template.statements(name))


@pytest.mark.parametrize(
    ("holder", "action", "resource", "allowed"),
    [
        ("PredictFunction", "ssm:GetParametersByPath", f"{SECRETS}/keys", True),
        ("ConsoleFunction", "ssm:GetParametersByPath", f"{SECRETS}/keys", False),
        ("ConsoleFunction", "ssm:GetParametersByPath", SECRETS, False),
        ("PredictFunction", "ssm:GetParametersByPath", f"{SECRETS}/console", False),
        ("PredictFunction", "s3:GetObject", "arn:aws:s3:::b/traces/t.json", True),
        ("WorkFunction", "s3:GetObject", "arn:aws:s3:::b/runs/r/answers.json", False),
        ("WorkFunction", "s3:GetObject", "arn:aws:s3:::b/datasets/d.json", False),
        ("ReplayMachine", "s3:GetObject", "arn:aws:s3:::b/runs/r/batches.json", True),
        (
            "ReplayMachine",
            "states:StartExecution",
            f"arn:aws:states:{REGION}:{ACCOUNT}:stateMachine:s-replay",
            True,
        ),
    ],
)
def test_each_role_has_only_the_permissions_it_needs(template, holder, action, resource, allowed):
    assert template.allows(holder, action, resource) is allowed


def test_bedrock_is_opt_in_and_lets_the_forecasting_functions_invoke_only_claude(template):
    policy = template.resources["BedrockPolicy"]
    [statement] = template.resolve(policy["Properties"]["PolicyDocument"]["Statement"])
    forecasting = {
        f"{name}Role"
        for name, function in template.of_type("AWS::Serverless::Function").items()
        if {"Ref": "PipelinePolicy"} in function["Properties"]["Policies"]
    }

    assert (template.names["Bedrock"], policy["Condition"]) == ("false", "UsesBedrock")
    assert statement["Action"] == "bedrock:InvokeModel"
    assert all(resource.endswith("anthropic.claude-*") for resource in statement["Resource"])
    assert set(re.findall(r"\w+Role", str(policy["Properties"]["Roles"]))) == forecasting


@pytest.mark.parametrize(("holder", "name"), [("ReplayMachine", "s-replay"), ("LiveMachine", "s-live")])
def test_a_machine_may_follow_its_own_executions_and_its_maps_children(template, holder, name):
    executions = f"arn:aws:states:{REGION}:{ACCOUNT}:execution"
    for action in ("states:DescribeExecution", "states:StopExecution"):
        assert template.allows(holder, action, f"{executions}:{name}:run")
        assert template.allows(holder, action, f"{executions}:{name}/Batches:child")
        assert not template.allows(holder, action, f"{executions}:{name}2:run")


def test_schedules_have_no_name_that_a_second_stack_would_share(template):
    schedules = template.resources["LiveMachine"]["Properties"]["Events"].values()
    assert [schedule["Properties"].get("OmitName") for schedule in schedules] == [True] * 5


def test_the_layer_pins_what_the_tests_run_with():
    tested = {
        line.partition(" ;")[0] for line in (ROOT / "requirements/runtime.txt").read_text().splitlines()
    }
    layer = set((ROOT / "layers/core/requirements.txt").read_text().splitlines())
    assert layer <= tested
    assert not any(line.startswith(("typer", "uvicorn", "pytest", "moto")) for line in layer)


def test_a_function_that_reads_files_can_tell_a_missing_one_from_a_forbidden_one(template):
    for name in template.of_type("AWS::Serverless::Function"):
        assert template.allows(name, "s3:ListBucket", "arn:aws:s3:::b"), name
