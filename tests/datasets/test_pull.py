import pytest

from foresay.datasets.catalog import Catalog
from foresay.datasets.forecasts.reading import read_humans
from foresay.datasets.pull import pull
from foresay.domain.errors import InputError, ServiceError
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http
from tests.datasets.samples import forecast_set, lines, question_set, resolution_set, subset, subset_row, task
from tests.fakes.hubs import Hubs
from tests.fakes.server import Response

ARENA = "ai-prophet/ai-prophet-datasets"
BENCH = "forecastingresearch/forecastbench-datasets/datasets"


@pytest.fixture
def catalog(store):
    return Catalog(store)


@pytest.fixture
def fetch(server, catalog):
    return lambda name: pull(name, Http(server.url), catalog, Deadline(10))


@pytest.fixture
def hubs(server):
    hubs = Hubs(server)
    releases = [{"path": "datasets/new/2/tasks.jsonl"}, {"path": "datasets/new/1/tasks.jsonl"}]
    hubs.github = {
        f"{ARENA}/registry.json": {"datasets": [{"name": "new", "releases": releases}]},
        f"{ARENA}/datasets/new/2/tasks.jsonl": lines(task(), task(task_id="b", resolved_outcome=None)),
        f"{ARENA}/datasets/sample-resolved/releases/v1.0.0/tasks.jsonl": lines(task()),
    }
    for due, audience in (("2024-07-21", "human"), ("2026-03-08", "llm"), ("2026-03-15", "llm")):
        hubs.github[f"{BENCH}/question_sets/{due}-{audience}.json"] = question_set(due)
        hubs.github[f"{BENCH}/resolution_sets/{due}_resolution_set.json"] = resolution_set(due)
    hubs.github[f"{BENCH}/question_sets/2026-03-29-llm.json"] = question_set("2026-03-29")
    hubs.github[f"{BENCH}/question_sets/latest-llm.json"] = b"2026-03-29-llm.json"
    hubs.github[f"{BENCH}/question_sets/2026-03-29-human.json"] = b"unread"
    for group in ("super", "public"):
        key = f"{BENCH}/forecast_sets/2024-07-21/2024-07-21.ForecastBench.human_{group}_individual.json"
        hubs.github[key] = forecast_set(f"{group}-1", f"{group}-2")
    hubs.in_lfs.add(key)
    hubs.hugging_face["prophetarena/Prophet-Arena-Subset-100/subset_data_100.csv"] = subset(subset_row())
    return hubs


@pytest.mark.parametrize(
    ("name", "kind", "resolved", "still_open"),
    [
        ("sample-resolved", "arena-tasks", 1, 0),
        ("new", "arena-tasks", 1, 1),
        ("subset-100", "arena-subset", 1, 0),
        ("forecastbench", "forecastbench", 4, 0),
        ("forecastbench-latest", "forecastbench", 0, 4),
    ],
)
def test_a_pull_saves_the_dataset_under_its_name(hubs, fetch, catalog, name, kind, resolved, still_open):
    info = fetch(name)
    assert (info.name, info.kind, info.resolved, info.open) == (name, kind, resolved, still_open)
    assert len(catalog.find(name).cases) == info.cases


def test_the_human_forecasts_come_with_their_questions_even_from_git_lfs(hubs, fetch, catalog):
    with pytest.raises(InputError, match="foresay datasets pull forecastbench-2024"):
        read_humans("forecastbench-2024-public", catalog)
    assert fetch("forecastbench-2024").resolved == 2
    for group in ("super", "public"):
        assert list(read_humans(f"forecastbench-2024-{group}", catalog)) == [f"{group}-1", f"{group}-2"]


def test_an_unknown_name_lists_the_known_ones(hubs, fetch):
    with pytest.raises(InputError, match=r"'typo' is not a public dataset; .*subset-100.*new"):
        fetch("typo")


def test_a_passing_fault_is_retried(hubs, fetch, server):
    server.fail("github", "429")
    server.fail("github", "reset")
    assert fetch("new").cases == 2


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("garbage", "cannot be read"),
        (Response(status=404), "answered 404 for .*subset_data_100.csv"),
        (Response(status=302, headers={"location": "again"}), "redirected more than 5 times"),
        (Response(status=302, headers={"location": "http://127.0.0.1/plain"}), "not HTTPS"),
        (Response(status=302), "unexpected form"),
    ],
)
def test_a_failed_pull_saves_nothing(hubs, fetch, server, catalog, fault, message):
    server.chaos = lambda request: fault
    with pytest.raises(ServiceError, match=message):
        fetch("subset-100")
    assert catalog.names() == []


def test_an_error_page_in_place_of_one_file_fails_the_pull(hubs, fetch):
    hubs.github[f"{BENCH}/resolution_sets/2026-03-15_resolution_set.json"] = b"<html>Sign in</html>"
    with pytest.raises(ServiceError, match="2026-03-15_resolution_set"):
        fetch("forecastbench")


def test_a_large_file_must_match_its_pointer(hubs, fetch, server):
    server.chaos = lambda request: Response(b"{}") if request.path.startswith("/media/") else None
    with pytest.raises(ServiceError, match="does not match its Git LFS pointer"):
        fetch("forecastbench-2024")
