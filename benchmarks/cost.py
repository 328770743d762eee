"""Count one forecast's use of the store, in the units that AWS bills. docs/costs.md prices them."""

import json
import math
import os
import tempfile
from collections import Counter
from contextlib import closing, contextmanager
from unittest import mock

from benchmarks.measure import ISOLATED
from foresay.api.predicting import answer_event
from foresay.settings import read_settings
from foresay.storage.local import FileBlobs, SqliteTable
from foresay.wiring import App
from tests.fakes.world import World
from tests.samples import MATCH, story

FORECASTS = 20
_SNIPPET = story("Both squads trained in full this week. " * 12)


def store_use():
    for variant in ("baseline", "multi_outcome_retrieval", "panel"):
        used = _used_by(variant)
        yield f"{variant}: " + ", ".join(f"{count / FORECASTS:.1f} {unit}" for unit, count in used.items())


def _used_by(variant):
    with closing(World()) as world, tempfile.TemporaryDirectory() as home:
        for number in range(10):
            world.web.add(f"https://paper{number}.example/preview", _SNIPPET, date="2026-05-20")
        settings = ISOLATED | world.environment("anthropic", "tavily") | {"FORESAY_HOME": home}
        with mock.patch.dict(os.environ, settings, clear=True), _counting() as used:
            app = App(read_settings())
            for number in range(FORECASTS):
                answer_event(app, MATCH | {"title": f"Otters vs Kites, game {number}"}, variant, None, None)
        used.update({"searches": len(world.searches()), "model calls": len(world.models.asked)})
    return used


@contextmanager
def _counting():
    used = Counter(dict.fromkeys(("write units", "read units", "objects", "KB of objects"), 0))
    write, get, put = SqliteTable.write, SqliteTable.get, FileBlobs.put

    def counted_write(table, *changes):
        units = sum(math.ceil(len(json.dumps(getattr(each, "fields", {}))) / 1024) for each in changes)
        # DynamoDB bills a transaction double.
        used["write units"] += units * (2 if len(changes) > 1 else 1)
        return write(table, *changes)

    def counted_get(table, *address):
        row = get(table, *address)
        used["read units"] += math.ceil(len(json.dumps(row and row.fields)) / 4096)
        return row

    def counted_put(blobs, key, data):
        used.update({"objects": 1, "KB of objects": len(data) / 1000})
        put(blobs, key, data)

    with (
        mock.patch.multiple(SqliteTable, write=counted_write, get=counted_get),
        mock.patch.object(FileBlobs, "put", counted_put),
    ):
        yield used
