"""Stores data on AWS: files in S3, and rows in one DynamoDB table.

The table is keyed by `pk` and `sk`, and has a TTL on `expires`.
"""

import math
import random
import shutil
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from foresay.domain.errors import StoreError
from foresay.domain.times import Clock
from foresay.storage.protocols import Add, Change, Delete, Put, Row, Store

_CONFIG = Config(
    connect_timeout=2,
    read_timeout=10,
    retries={"mode": "standard", "max_attempts": 3},
    max_pool_connections=64,
)
_RESERVED = ("pk", "sk", "expires")
_CONFLICTS = {"TransactionConflict", "TransactionConflictException", "ThrottlingError"}
_FIRST_BACKOFF_S, _MAX_BACKOFF_S = 0.02, 1.0
_CONTENTION_S = 120
_CONTENT_TYPES = {"html": "text/html; charset=utf-8", "json": "application/json"}
_creating_client = threading.Lock()


def aws_client(service: str, **overrides: Any) -> Any:
    """Create a boto3 client with short timeouts. `overrides` are settings of botocore's `Config`."""
    config = _CONFIG.merge(Config(**overrides))
    # boto3's default session is not safe to build clients from in two threads.
    with _creating_client, aws_errors(service):
        return boto3.client(service, config=config)  # type: ignore[call-overload]


def aws_store(bucket: str, table: str, clock: Clock) -> Store:
    """Return a store that uses this S3 bucket and this DynamoDB table."""
    return Store(S3Blobs(aws_client("s3"), bucket), DynamoTable(aws_client("dynamodb"), table, clock))


@contextmanager
def aws_errors(what: str) -> Iterator[None]:
    """Turn any AWS error inside the block into a `StoreError` whose message starts with `what`."""
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise StoreError(f"{what}: {error}") from error


class S3Blobs:
    """Implements `Blobs` with the objects of an S3 bucket."""

    def __init__(self, client: Any, bucket: str) -> None:
        self._s3 = client
        self._bucket = bucket

    def put(self, key: str, data: bytes) -> None:
        content_type = _CONTENT_TYPES.get(key.rpartition(".")[2], "application/octet-stream")
        with aws_errors(self.location(key)):
            self._s3.put_object(Bucket=self._bucket, Key=key, Body=data, ContentType=content_type)

    def get(self, key: str) -> bytes | None:
        with aws_errors(self.location(key)):
            try:
                return bytes(self._s3.get_object(Bucket=self._bucket, Key=key)["Body"].read())
            except self._s3.exceptions.NoSuchKey:
                return None

    def keys(self, prefix: str) -> Iterator[str]:
        return (key for key, _ in self._listed(prefix))

    def sizes(self, prefix: str) -> dict[str, int]:
        return dict(self._listed(prefix))

    def delete(self, key: str) -> None:
        with aws_errors(self.location(key)):
            self._s3.delete_object(Bucket=self._bucket, Key=key)

    def upload(self, key: str, path: Path) -> None:
        with aws_errors(self.location(key)), path.open("rb") as file:
            self._s3.upload_fileobj(file, self._bucket, key)

    def local_copy(self, key: str, folder: Path) -> Path:
        path = folder / key.replace("/", "-")
        if not path.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            with aws_errors(self.location(key)):
                self._s3.download_file(self._bucket, key, str(path))
        return path

    def _listed(self, prefix: str) -> Iterator[tuple[str, int]]:
        with aws_errors(self.location(prefix)):
            paginator = self._s3.get_paginator("list_objects_v2")
            for page in paginator.paginate(Bucket=self._bucket, Prefix=prefix):
                yield from ((entry["Key"], entry["Size"]) for entry in page.get("Contents", ()))

    def location(self, key: str) -> str:
        return f"s3://{self._bucket}/{key}"


class DynamoTable:
    """Implements `Table` with DynamoDB, retrying writes that conflict with one another."""

    def __init__(self, client: Any, name: str, clock: Clock) -> None:
        self._dynamo = client
        self._name = name
        self._clock = clock
        self._counting = threading.Lock()

    def get(self, partition: str, key: str) -> Row | None:
        with aws_errors(self._name):
            address = _typed({"pk": partition, "sk": key})
            reply = self._dynamo.get_item(TableName=self._name, Key=address, ConsistentRead=True)
        return self._row(reply["Item"]) if "Item" in reply else None

    def rows(
        self,
        partition: str,
        *,
        prefix: str = "",
        after: str | None = None,
        descending: bool = False,
        limit: int | None = None,
    ) -> list[Row]:
        request: dict[str, Any] = {
            "TableName": self._name,
            "KeyConditionExpression": "pk = :pk" + (" AND begins_with(sk, :prefix)" if prefix else ""),
            "ExpressionAttributeValues": _typed({":pk": partition} | ({":prefix": prefix} if prefix else {})),
            "ScanIndexForward": not descending,
            "ConsistentRead": True,
        }
        start = _typed({"pk": partition, "sk": after}) if after else None
        found: list[Row] = []
        while True:
            page = {"ExclusiveStartKey": start, "Limit": limit and limit - len(found)}
            paging = {name: value for name, value in page.items() if value}
            with aws_errors(self._name):
                reply = self._dynamo.query(**request, **paging)
            found += filter(None, map(self._row, reply["Items"]))
            start = reply.get("LastEvaluatedKey")
            if not start or len(found) == limit:
                return found

    def lasting(self, prefix: str) -> Iterator[tuple[str, Row]]:
        wanted = {
            "FilterExpression": "begins_with(pk, :prefix) AND attribute_not_exists(#expires)",
            "ExpressionAttributeNames": {"#expires": "expires"},
            "ExpressionAttributeValues": _typed({":prefix": prefix}),
        }
        with aws_errors(self._name):
            for page in self._dynamo.get_paginator("scan").paginate(TableName=self._name, **wanted):
                yield from ((item["pk"]["S"], row) for item in page["Items"] if (row := self._row(item)))

    def compact(self) -> None:
        pass  # DynamoDB bills only for the rows that it holds.

    def write(self, *changes: Change) -> bool:
        requests = [self._request(change) for change in changes]
        # Every paid call adds to the month's row, so this process's threads would cancel one another.
        shares_counters = len(changes) > 1 and any(isinstance(change, Add) for change in changes)
        waited_s, backoff_s = 0.0, _FIRST_BACKOFF_S
        while waited_s < _CONTENTION_S:
            with self._counting if shares_counters else nullcontext():
                applied = self._try_write(requests)
            if applied is not None:
                return applied
            # DynamoDB cancels transactions that touch the same row, and botocore does not retry those.
            pause_s = random.uniform(0, backoff_s)
            time.sleep(pause_s)
            waited_s, backoff_s = waited_s + pause_s, min(_MAX_BACKOFF_S, 2 * backoff_s)
        raise StoreError(f"{self._name}: a row stayed contended for {_CONTENTION_S} s")

    def write_each(self, changes: Sequence[Change]) -> None:
        for change in changes:
            self.write(change)

    def _try_write(self, requests: list[dict[str, Any]]) -> bool | None:
        """Return whether the write's conditions held, or None if it conflicted with another write."""
        with aws_errors(self._name):
            try:
                self._send(requests)
            except ClientError as error:
                cancelled: Any = error.response.get("CancellationReasons", [])
                codes = {error.response["Error"]["Code"], *(reason["Code"] for reason in cancelled)}
                if codes & {"ConditionalCheckFailed", "ConditionalCheckFailedException"}:
                    return False
                if codes & _CONFLICTS:
                    return None
                raise
        return True

    def _send(self, requests: list[dict[str, Any]]) -> None:
        # A single change costs half as much outside a transaction.
        match requests:
            case [{"Put": request}]:
                self._dynamo.put_item(**request)
            case [{"Update": request}]:
                self._dynamo.update_item(**request)
            case [{"Delete": request}]:
                self._dynamo.delete_item(**request)
            case _:
                self._dynamo.transact_write_items(TransactItems=requests)

    def _request(self, change: Change) -> dict[str, Any]:
        key = {"pk": change.partition, "sk": change.key}
        if isinstance(change, Delete):
            condition = {"ConditionExpression": "attribute_exists(pk)"} if change.if_present else {}
            return {"Delete": {"TableName": self._name, "Key": _typed(key), **condition}}
        expiry: dict[str, float] = (
            {} if change.ttl_s is None else {"expires": math.ceil(self._now() + change.ttl_s)}
        )
        if isinstance(change, Add):
            return {"Update": {"TableName": self._name, "Key": _typed(key), **_update(change, expiry)}}
        item = _typed({**change.fields, **key, **expiry})
        return {"Put": {"TableName": self._name, "Item": item, **self._condition(change)}}

    def _condition(self, put: Put) -> dict[str, Any]:
        if not put.if_absent and not put.if_equal:
            return {}
        equal = [f"#{name} = :{name}" for name in put.if_equal]
        absent = "attribute_not_exists(pk) OR #expires <= :now"
        unchanged = " AND ".join(["(attribute_not_exists(#expires) OR #expires > :now)", *equal])
        values = {":now": self._now(), **{f":{name}": value for name, value in put.if_equal.items()}}
        return {
            "ConditionExpression": absent if put.if_absent else unchanged,
            "ExpressionAttributeNames": {f"#{name}": name for name in ("expires", *put.if_equal)},
            "ExpressionAttributeValues": _typed(values),
        }

    def _row(self, item: dict[str, Any]) -> Row | None:
        # DynamoDB can serve an expired item for days.
        if "expires" in item and float(item["expires"]["N"]) <= self._now():
            return None
        fields = {n: v["S"] if "S" in v else int(v["N"]) for n, v in item.items() if n not in _RESERVED}
        return Row(item["sk"]["S"], fields)

    def _now(self) -> float:
        return self._clock.now().timestamp()


def _update(add: Add, expiry: dict[str, float]) -> dict[str, Any]:
    """Build the DynamoDB update for an `Add`, with its ceiling as a condition."""
    values = {f":{name}": value for name, value in {**add.amounts, **expiry}.items()}
    additions = ", ".join(f"#{name} :{name}" for name in add.amounts)
    request: dict[str, Any] = {
        "UpdateExpression": f"ADD {additions}" + (" SET #expires = :expires" if expiry else ""),
        "ExpressionAttributeNames": {f"#{name}": name for name in (*add.amounts, *expiry)},
    }
    if add.ceiling:
        name, most = add.ceiling
        room = values[":room"] = most - add.amounts[name]
        fits_when_new = f"attribute_not_exists(#{name}) OR " if room >= 0 else ""
        request["ConditionExpression"] = f"{fits_when_new}#{name} <= :room"
    return request | {"ExpressionAttributeValues": _typed(values)}


def _typed(values: Mapping[str, str | float]) -> dict[str, dict[str, str]]:
    """Wrap strings and numbers in DynamoDB's type tags."""
    return {name: {"S": v} if isinstance(v, str) else {"N": str(v)} for name, v in values.items()}
