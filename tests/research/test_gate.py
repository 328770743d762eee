"""Only the gate creates evidence. One test reads the source, and one watches forecasts being made."""

import ast
import inspect
from pathlib import Path

import pytest

import foresay as package
from foresay.domain.evidence import Evidence, Rejection
from foresay.domain.records import encode
from foresay.research import gate
from tests.samples import CUTOFF, MATCH, add_clean_pages, story

GUARDED = {"Evidence", "Rejection"}
# A `replace` that sets one of these rewrites where evidence came from.
PROVENANCE = {"observed_at", "published_at", "cutoff_applied", "snapshot_timestamp", "storable"}


def type_only_nodes(tree):
    """Yield the parts of a module that name a class without being able to create one."""
    for node in ast.walk(tree):
        parts = [getattr(node, "annotation", None), getattr(node, "returns", None)]
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance":
            parts.append(node.args[1])
        if isinstance(node, ast.Subscript) and ast.unparse(node.value) == "Callable":
            parts.append(node)
        for part in filter(None, parts):
            yield from ast.walk(part)


def could_make_evidence(node):
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name in GUARDED
        case ast.alias(name=name, asname=alias):
            return name in GUARDED and alias is not None
        case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value=name), *_]):
            return name in GUARDED
        case ast.Call(func=function, keywords=keywords) if ast.unparse(function).endswith("replace"):
            return any(keyword.arg in PROVENANCE for keyword in keywords)
    return False


def suspect_lines(source):
    tree = ast.parse(source)
    harmless = set(type_only_nodes(tree))
    return [node.lineno for node in ast.walk(tree) if node not in harmless and could_make_evidence(node)]


def test_outside_the_gate_the_source_uses_evidence_only_as_a_type():
    found = {path: suspect_lines(path.read_text()) for path in Path(package.__file__).parent.rglob("*.py")}

    assert found.pop(Path(gate.__file__))
    assert {path: lines for path, lines in found.items() if lines} == {}


@pytest.mark.parametrize(
    "source",
    [
        "Rejection(url, reason)",
        "from foresay.domain.evidence import Evidence as Proof",
        "make = Evidence",
        "evidence.Evidence(kind)",
        "getattr(evidence, 'Evidence')(kind)",
        "class Proof(Evidence): ...",
        "decode(Evidence, stored)",
        "TypeAdapter(list[Evidence]).validate_json(stored)",
        "dataclasses.replace(item, observed_at=cutoff)",
    ],
)
def test_the_source_check_sees_indirect_ways_of_making_evidence(source):
    assert suspect_lines(source)


@pytest.fixture
def created(monkeypatch):
    """Record each piece of evidence and each rejection as it is built, with the module that built it."""
    records = []

    def watch(kind):
        original = kind.__init__

        def init(self, *args, **kwargs):
            original(self, *args, **kwargs)
            caller = inspect.currentframe().f_back
            while not caller.f_globals["__name__"].startswith("foresay"):
                caller = caller.f_back
            records.append((caller.f_globals["__name__"], encode(self)))

        monkeypatch.setattr(kind, "__init__", init)

    watch(Evidence)
    watch(Rejection)
    return records


@pytest.mark.parametrize(
    ("settings", "as_of"),
    [
        ("evidence=strict", None),
        ("evidence=strict", CUTOFF),
        ("evidence=dated", CUTOFF),
        ("evidence=hindsight", CUTOFF),
        ("search=frozen", None),
    ],
)
def test_all_evidence_in_a_forecast_is_exactly_what_the_gate_built(
    forecast, keys, world, created, settings, as_of
):
    keys("anthropic", "tavily")
    add_clean_pages(world.web, 2)
    world.web.add("https://unarchived.example/", story("Fine."), date="2026-05-20")
    event = MATCH | {"crowd": {"Otters": 0.6}, "price_time": "2026-05-30"}
    if settings == "search=frozen":
        event |= {"sources": [{"url": "https://given.example/", "summary": "The Otters are fit."}]}
    # The second replay reads its evidence back from the cache.
    traces = [forecast(event, f"panel:trials=1,{settings},floor={floor}", as_of=as_of) for floor in (0, 0.01)]

    assert {module for module, _ in created} == {gate.__name__}
    for trace in traces:
        assert {item.kind for item in trace.evidence} == {"text", "price"}
        # Decoding skips `__init__`, so forged or altered evidence shows up here as an unknown value.
        assert {encode(item) for item in trace.evidence} <= {record for _, record in created}
