"""Check AWS credentials, permissions and a deployed stack for `foresay doctor`."""

from foresay.api.stacks import secret_path
from foresay.cli.checks import BROKEN, MISSING, OK, TIMEOUT_S, UNCHECKED, Check, run_check, touch_store
from foresay.cli.common import open_app
from foresay.domain.errors import ForesayError, StoreError
from foresay.runtime.deadline import Deadline
from foresay.services.stack import stack_outputs
from foresay.storage.aws import aws_client, aws_errors
from foresay.wiring import App

_DEPLOY_ACTIONS = (
    *("cloudformation:CreateChangeSet", "iam:CreateRole", "iam:CreatePolicy", "iam:PassRole"),
    "s3:CreateBucket",
    *("lambda:CreateFunction", "lambda:PublishLayerVersion", "apigateway:POST", "dynamodb:CreateTable"),
    *("states:CreateStateMachine", "scheduler:CreateSchedule", "logs:CreateLogGroup", "ssm:PutParameter"),
)


def check_account(app: App, stack: str | None) -> list[Check]:
    """Check the credentials, then the named stack or, without one, the permission to deploy."""
    try:
        with aws_errors("AWS"):
            caller = aws_client("sts").get_caller_identity()["Arn"]
            aws_client("cloudformation")
    except StoreError as error:
        return [
            Check("AWS credentials", BROKEN, f"Run `aws login` or `aws configure`, with a region ({error})")
        ]
    checks = [Check("AWS credentials", OK, caller)]
    return checks + (_check_stack(app, stack) if stack else [_check_permissions(caller)])


def _check_permissions(caller: str) -> Check:
    name, iam = "permission to deploy", aws_client("iam")
    try:
        with aws_errors("IAM"):
            if ":assumed-role/" in caller:
                caller = iam.get_role(RoleName=caller.split("/")[1])["Role"]["Arn"]
            results = iam.simulate_principal_policy(PolicySourceArn=caller, ActionNames=_DEPLOY_ACTIONS)
    except StoreError as error:
        return Check(name, UNCHECKED, f"Deploying needs at least {', '.join(_DEPLOY_ACTIONS)} ({error})")
    decisions = results["EvaluationResults"]
    denied = [each["EvalActionName"] for each in decisions if each["EvalDecision"] != "allowed"]
    return Check(name, BROKEN, f"Ask for {', '.join(denied)}") if denied else Check(name, OK)


def _check_stack(app: App, stack: str) -> list[Check]:
    try:
        remote, outputs = open_app(stack), stack_outputs(stack)
    except ForesayError as error:
        return [Check("stack", BROKEN, str(error))]

    def describe_machine() -> None:
        with aws_errors("Step Functions"):
            aws_client("stepfunctions").describe_state_machine(stateMachineArn=outputs["StateMachine"])

    def health() -> None:
        app.http.send("the endpoint", "GET", f"{outputs['Url']}/healthz", Deadline(3 * TIMEOUT_S)).ok()

    return [
        run_check(
            "stack's store", lambda: touch_store(remote), "Ask for read and write on its bucket and table"
        ),
        run_check("stack's replays", describe_machine, "Ask for Describe and Start on its state machine"),
        run_check("stack's endpoint", health, "Read the predict function's log"),
        *(_check_secret(stack, name) for name in ("ANTHROPIC_API_KEY", "FORESAY_CONSOLE_TOKEN")),
    ]


def _check_secret(stack: str, name: str) -> Check:
    ssm, label = aws_client("ssm"), f"stack's {name}"
    try:
        with aws_errors("SSM"):
            found = ssm.get_parameters(Names=[secret_path(stack, name)])["Parameters"]
    except StoreError as error:
        return Check(label, UNCHECKED, f"Ask for ssm:GetParameters ({error})")
    if not found:
        return Check(label, MISSING, "`make deploy` stores it, from .env for a key")
    return Check(label, OK)
