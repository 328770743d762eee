"""What `foresay doctor` looks at on AWS."""

from foresay.cli.checkups import BROKEN, MISSING, OK, UNCHECKED, WAIT_S, Check, attempt, touch_store
from foresay.cli.common import open_app
from foresay.cli.stacks import secret_path, stack_outputs
from foresay.domain.errors import ForesayError, StoreError
from foresay.runtime.deadline import Deadline
from foresay.storage.aws import aws_client, aws_errors
from foresay.wiring import App

_TO_DEPLOY = (
    *(
        "cloudformation:CreateChangeSet",
        "iam:CreateRole",
        "iam:CreatePolicy",
        "iam:PassRole",
        "s3:CreateBucket",
    ),
    *("lambda:CreateFunction", "lambda:PublishLayerVersion", "apigateway:POST", "dynamodb:CreateTable"),
    *("states:CreateStateMachine", "scheduler:CreateSchedule", "logs:CreateLogGroup", "ssm:PutParameter"),
)


def of_account(app: App, stack: str | None) -> list[Check]:
    try:
        with aws_errors("AWS"):
            caller = aws_client("sts").get_caller_identity()["Arn"]
            aws_client("cloudformation")
    except StoreError as error:
        return [Check("AWS credentials", BROKEN, f"Run `aws configure`, with a region ({error})")]
    checks = [Check("AWS credentials", OK, caller)]
    return checks + (_of_stack(app, stack) if stack else [_permissions(caller)])


def _permissions(caller: str) -> Check:
    name, iam = "permission to deploy", aws_client("iam")
    try:
        with aws_errors("IAM"):
            if ":assumed-role/" in caller:
                caller = iam.get_role(RoleName=caller.split("/")[1])["Role"]["Arn"]
            results = iam.simulate_principal_policy(PolicySourceArn=caller, ActionNames=_TO_DEPLOY)
    except StoreError as error:
        return Check(name, UNCHECKED, f"Deploying needs at least {', '.join(_TO_DEPLOY)} ({error})")
    denied = [
        each["EvalActionName"] for each in results["EvaluationResults"] if each["EvalDecision"] != "allowed"
    ]
    return Check(name, BROKEN, f"Ask for {', '.join(denied)}") if denied else Check(name, OK)


def _of_stack(app: App, stack: str) -> list[Check]:
    try:
        there, outputs = open_app(stack), stack_outputs(stack)
    except ForesayError as error:
        return [Check("stack", BROKEN, str(error))]

    def describe_machine() -> None:
        with aws_errors("Step Functions"):
            aws_client("stepfunctions").describe_state_machine(stateMachineArn=outputs["StateMachine"])

    def health() -> None:
        app.http.send("the endpoint", "GET", f"{outputs['Url']}/healthz", Deadline(3 * WAIT_S)).ok()

    return [
        attempt(
            "stack's store", lambda: touch_store(there), "Ask for read and write on its bucket and table"
        ),
        attempt("stack's replays", describe_machine, "Ask for Describe and Start on its state machine"),
        attempt("stack's endpoint", health, "Read the predict function's log"),
        *(_secret(stack, name) for name in ("ANTHROPIC_API_KEY", "FORESAY_CONSOLE_TOKEN")),
    ]


def _secret(stack: str, name: str) -> Check:
    ssm, label = aws_client("ssm"), f"stack's {name}"
    try:
        with aws_errors("SSM"):
            found = ssm.get_parameters(Names=[secret_path(stack, name)])["Parameters"]
    except StoreError as error:
        return Check(label, UNCHECKED, f"Ask for ssm:GetParameters ({error})")
    return (
        Check(label, OK) if found else Check(label, MISSING, "`make deploy` stores it, from .env for a key")
    )
