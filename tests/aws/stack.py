"""The stack on moto: storage and state machines from template.yaml, running the real handlers."""

import asyncio
import base64
import importlib.util
import io
import json
import os
import threading
import time
import uuid
from types import SimpleNamespace
from unittest import mock

import boto3

from foresay.lambdas import runtime
from tests.aws.template import ACCOUNT, REGION, ROOT, Template
from tests.fakes.server import Response

_WRITES = {"Put": "PutItem", "Update": "UpdateItem", "Delete": "DeleteItem"}


class Stack:
    """A deployed stack on moto. Its handlers share this process, so they run one at a time.

    `before(function, event)` may raise, to stand for a crash. Every AWS call that a handler makes is kept
    in `calls` as (function, action, resource).
    """

    def __init__(self, name, gateway_url, **parameters):
        self.name = name
        self.template = Template(name, Commit="abc123def456", **parameters)
        self.calls = set()
        self.invocations = []
        self.before = lambda function, event: None
        self.remaining_ms = lambda function: self.template.resources[function]["Properties"]["Timeout"] * 1000
        self.deliveries = 1
        self.extra_environment = {}
        self._lock = threading.RLock()
        self._running = []
        self._apps = {}
        self.step_functions = boto3.client("stepfunctions")
        self._create(gateway_url)

    def _create(self, gateway_url):
        template, names = self.template, self.template.names
        storage = {**template.of_type("AWS::S3::Bucket"), **template.of_type("AWS::DynamoDB::Table")}
        outputs = {name: template.raw["Outputs"][name] for name in ("Bucket", "Table")}
        outputs["StateMachine"] = template.resolve(template.raw["Outputs"]["StateMachine"])
        outputs["Url"] = {"Value": gateway_url}
        parameters = {name: {"Type": "String", "Default": names[name]} for name in template.raw["Parameters"]}
        body = json.dumps({"Parameters": parameters, "Resources": storage, "Outputs": outputs})
        cloudformation = boto3.client("cloudformation")
        cloudformation.create_stack(
            StackName=self.name,
            TemplateBody=body,
            Parameters=[{"ParameterKey": name, "ParameterValue": names[name]} for name in parameters],
        )
        for output in cloudformation.describe_stacks(StackName=self.name)["Stacks"][0]["Outputs"]:
            names[output["OutputKey"]] = output["OutputValue"]
        self.bucket, self.table = names["Bucket"], names["Table"]
        names["Bucket.Arn"] = f"arn:aws:s3:::{self.bucket}"
        names["Table.Arn"] = f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{self.table}"

    def create_machine(self, machine):
        self.step_functions.create_state_machine(
            name=self.template.names[machine].rpartition(":")[2],
            definition=self.template.definition(machine),
            roleArn=f"arn:aws:iam::{ACCOUNT}:role/{machine}",
        )

    def put_secrets(self, folder, **secrets):
        """Store secrets in SSM under `folder`, which is keys, predict, console or arena."""
        for name, value in secrets.items():
            path = f"/foresay/{self.name}/{folder}/{name}"
            boto3.client("ssm").put_parameter(Name=path, Value=value, Type="SecureString", Overwrite=True)
        self._apps.clear()

    def redeploy(self, **environment):
        """Give every function these environment variables, and a cold start."""
        self.extra_environment |= environment
        self._apps.clear()

    def invoke(self, function, event):
        """Call a handler as Lambda would, in the environment that the template gives it."""
        properties = self.template.resources[function]["Properties"]
        module, _, attribute = properties["Handler"].partition(".")
        context = SimpleNamespace(
            function_name=function,
            memory_limit_in_mb=1024,
            invoked_function_arn=self.template.names[f"{function}.Arn"],
            aws_request_id=uuid.uuid4().hex,
            get_remaining_time_in_millis=lambda: self.remaining_ms(function),
        )
        environment = self.template.environment(function) | self.extra_environment
        # Each function keeps its own App between invocations, as a warm Lambda does.
        own = self._apps.setdefault(function, {"_app": None, "_fresh_until": 0.0})
        with (
            self._lock,
            mock.patch.dict(os.environ, environment),
            mock.patch.dict(vars(runtime.current_app), own),
        ):
            spec = importlib.util.spec_from_file_location(
                module, ROOT / properties["CodeUri"] / f"{module}.py"
            )
            loaded = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(loaded)
            self.invocations.append((function, event))
            self.before(function, event)
            self._running.append(function)
            try:
                return json.loads(json.dumps(getattr(loaded, attribute)(event, context)))
            finally:
                self._running.pop()
                own |= vars(runtime.current_app)

    def gateway(self, request):
        """Send a request to the function that the template routes it to, as the HTTP API would."""
        routes = {
            (event["Properties"].get("Method"), event["Properties"].get("Path")): name
            for name, function in self.template.of_type("AWS::Serverless::Function").items()
            for event in function["Properties"].get("Events", {}).values()
        }
        http = {"method": request.method, "path": request.path, "sourceIp": "192.0.2.1"}
        headers = dict(request.headers)
        event = {
            "version": "2.0",
            "rawPath": request.path,
            "requestContext": {"http": http},
            "headers": headers,
        }
        event |= {"routeKey": "$default", "rawQueryString": request.target.partition("?")[2]}
        event |= {"body": base64.b64encode(request.body).decode(), "isBase64Encoded": True}
        # Mangum expects the event loop that Lambda's main thread has.
        with asyncio.Runner():
            reply = self.invoke(routes.get((request.method, request.path), routes[None, None]), event)
        body = base64.b64decode(reply["body"]) if reply["isBase64Encoded"] else reply["body"]
        cookies = {"set-cookie": reply["cookies"][0]} if reply.get("cookies") else {}
        return Response(body, reply["statusCode"], reply["headers"] | cookies)

    def execute(self, machine, given):
        """Run a state machine to its end, and give the described execution."""
        arn = self.step_functions.start_execution(
            stateMachineArn=self.template.names[machine], name=uuid.uuid4().hex, input=json.dumps(given)
        )["executionArn"]
        return self.wait_for(arn)

    def wait_for(self, execution):
        for _ in range(1500):
            described = self.step_functions.describe_execution(executionArn=execution)
            if described["status"] != "RUNNING":
                return described
            time.sleep(0.1)
        raise AssertionError("the execution never ended")

    def lambda_invoke(self, FunctionName, Payload, **_):  # noqa: N803
        """Run a function, and return the reply that Lambda's Invoke would give."""
        function, failure = FunctionName.rpartition(":")[2], {}
        try:
            for _ in range(self.deliveries if function == "WorkFunction" else 1):
                result = self.invoke(function, json.loads(Payload))
        except Exception as error:  # noqa: BLE001
            result, failure = (
                {"errorType": type(error).__name__, "errorMessage": str(error)},
                {"FunctionError": "Unhandled"},
            )
        return {"StatusCode": 200, "Payload": io.BytesIO(json.dumps(result).encode()), **failure}

    def record(self, client, operation, parameters):
        """Record an AWS call against the function that was running when its client was made."""
        function = getattr(client, "made_by", None)
        if function:
            service = client.meta.service_model.signing_name
            self.calls |= {(function, *need) for need in self._needs(service, operation, parameters)}

    def tag(self, client):
        client.made_by = self._running[-1] if self._running else None
        return client

    def forbidden(self):
        return sorted(call for call in self.calls if not self.template.allows(*call))

    def _needs(self, service, operation, parameters):
        table = self.template.names["Table.Arn"]
        match service, operation:
            case "s3", "ListObjectsV2":
                return [("s3:ListBucket", f"arn:aws:s3:::{parameters['Bucket']}")]
            case "s3", _:
                action = "GetObject" if operation == "HeadObject" else operation
                return [(f"s3:{action}", f"arn:aws:s3:::{parameters['Bucket']}/{parameters['Key']}")]
            case "dynamodb", "TransactWriteItems":
                return [
                    (f"dynamodb:{_WRITES[kind]}", table)
                    for item in parameters["TransactItems"]
                    for kind in item
                ]
            case "dynamodb", _:
                return [(f"dynamodb:{operation}", table)]
            case "ssm", _:
                return [(f"ssm:{operation}", f"arn:aws:ssm:{REGION}:{ACCOUNT}:parameter{parameters['Path']}")]
            case "lambda", _:
                return [("lambda:InvokeFunction", self.template.names[f"{parameters['FunctionName']}.Arn"])]
        return [(f"{service}:{operation}", parameters.get("executionArn") or parameters["stateMachineArn"])]
