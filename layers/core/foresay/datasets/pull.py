"""Fetches public datasets from where their makers publish them."""

import hashlib
import re
from collections.abc import Iterator
from functools import partial
from urllib.parse import quote, urljoin, urlsplit

from foresay.datasets.catalog import Catalog, DatasetInfo
from foresay.datasets.files import MAX_BYTES, File
from foresay.datasets.forecasts.reading import forecasters_in, humans_key
from foresay.datasets.formats.hub.reading import ADMIN, LOCATIONS, TASKS, TIME_SERIES
from foresay.datasets.public import HUMAN_QUESTIONS, HUMANS, PUBLIC, Host
from foresay.datasets.reading import read_files
from foresay.domain.errors import InputError, ServiceError
from foresay.runtime.deadline import Deadline
from foresay.runtime.retry import retrying
from foresay.services.http import Http, HttpResponse, checking_reply_form
from foresay.storage.protocols import checked_name

_ARENA = "ai-prophet/ai-prophet-datasets"
_FORECASTBENCH = "forecastingresearch/forecastbench-datasets"
_COVID_HUB = "CDCgov/covid19-forecast-hub"
_REPOSITORY = re.compile(r"\A[A-Za-z0-9][\w-]{0,60}/\w[\w.-]{0,63}", re.ASCII)
_HUMAN_ROUND = "2024-07-21"
_FIRST_ROUND = "2025-10-26"
"""Earlier rounds are in an older layout with combination questions, and inside more models' training."""
_QUESTION_SET = re.compile(r"\d{4}-\d\d-\d\d-llm\.json")
_MAX_REDIRECTS = 5
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:([0-9a-f]{64})")


def pull(name: str, http: Http, catalog: Catalog, deadline: Deadline) -> DatasetInfo:
    """Fetch a public dataset and save it under its name. Any name in the arena's registry will do.

    So will the OWNER/REPOSITORY of a forecast hub on GitHub, which is saved under the repository's name.
    """
    repository = name if _REPOSITORY.fullmatch(name) else _COVID_HUB
    is_a_hub = repository == name
    name = name.rpartition("/")[2] if is_a_hub else name
    name = HUMAN_QUESTIONS if name in HUMANS else checked_name(name, "name")
    host = PUBLIC[name].host if name in PUBLIC else Host.ARENA_REGISTRY
    downloader = _Downloader(http, deadline)
    humans = {}
    if is_a_hub or host is Host.HUBVERSE:
        files = _hub_files(repository, downloader)
    elif host is Host.ARENA_REGISTRY:
        files = [downloader.github(_ARENA, _release_path(name, downloader))]
    elif host is Host.HUGGING_FACE:
        size = name.removeprefix("subset-")
        files = [
            downloader.hugging_face(f"prophetarena/Prophet-Arena-Subset-{size}", f"subset_data_{size}.csv")
        ]
    elif host is Host.FORECASTBENCH:
        files = [file for due in _resolved_rounds(downloader) for file in _round(due, "llm", downloader)]
    elif host is Host.FORECASTBENCH_LATEST:
        files = [_question_set(_rounds(downloader)[-1], "llm", downloader)]
    else:
        files = list(_round(_HUMAN_ROUND, "human", downloader))
        folder = f"datasets/forecast_sets/{_HUMAN_ROUND}/{_HUMAN_ROUND}.ForecastBench"
        for humans_name, group in HUMANS.items():
            humans[humans_name] = downloader.github(_FORECASTBENCH, f"{folder}.human_{group}_individual.json")
    try:
        # An error page in place of a resolution set must not pass for a round that is still open.
        dataset = read_files(name, files, skip_unknown=False)
        for file in humans.values():
            forecasters_in(file)
    except InputError as error:
        raise ServiceError(f"{name} was fetched but cannot be read: {error}") from None
    for humans_name, file in humans.items():
        catalog.store.blobs.put(humans_key(humans_name), file.data)
    return catalog.save(name, dataset, overwrite=True)


class _Downloader:
    """Downloads files from GitHub and Hugging Face, with retries and redirects."""

    def __init__(self, http: Http, deadline: Deadline) -> None:
        self._http = http
        self._deadline = deadline

    def github(self, repository: str, path: str) -> File:
        where = f"{repository}/main/{quote(path)}"
        data = self.get("github", f"https://raw.githubusercontent.com/{where}").body
        pointer = _LFS_POINTER.match(data)
        if pointer:
            data = self.get("github", f"https://media.githubusercontent.com/media/{where}").body
            if hashlib.sha256(data).hexdigest() != pointer[1].decode():
                raise ServiceError(f"github sent a copy of {path} that does not match its Git LFS pointer")
        return File(path, data)

    def github_names(self, repository: str, folder: str) -> set[str]:
        reply = self.get("github", f"https://api.github.com/repos/{repository}/contents/{folder}")
        with checking_reply_form("github"):
            return {str(entry["name"]) for entry in reply.json()}

    def hugging_face(self, repository: str, path: str) -> File:
        url = f"https://huggingface.co/datasets/{repository}/resolve/main/{path}"
        return File(path, self.get("huggingface", url).body)

    def get(self, service: str, url: str) -> HttpResponse:
        for _ in range(_MAX_REDIRECTS + 1):
            reply = retrying(partial(self._once, service, url), self._deadline)
            if reply.status < 300:
                return reply
            with checking_reply_form(service):
                url = urljoin(url, reply.headers["location"])
        raise ServiceError(f"{service} redirected more than {_MAX_REDIRECTS} times")

    def _once(self, service: str, url: str) -> HttpResponse:
        proxy = self._http.services_url
        if not (proxy and url.startswith(f"{proxy}/")):
            parts = urlsplit(url)
            if parts.scheme != "https":
                raise ServiceError(f"{service} redirected to an address that is not HTTPS")
            origin = f"https://{parts.netloc}"
            url = self._http.url(service, origin, url[len(origin) :])
        reply = self._http.send(service, "GET", url, self._deadline, max_bytes=MAX_BYTES)
        # Neither host takes a key from us, so a refusal must not read as a rejected one.
        if reply.status in (401, 402, 403, 404):
            raise ServiceError(
                f"{service} answered {reply.status} for {urlsplit(url).path}", status=reply.status
            )
        return reply if 300 <= reply.status < 400 else reply.ok()


def _hub_files(repository: str, downloader: _Downloader) -> list[File]:
    """Fetch a hub's configuration and target data. Its teams' forecasts, which are most of it, stay there."""
    files = [downloader.github(repository, TASKS)]
    for choices in ([ADMIN], [LOCATIONS], [f"{TIME_SERIES}.parquet", f"{TIME_SERIES}.csv"]):
        for path in choices:
            try:
                files.append(downloader.github(repository, path))
                break
            except ServiceError as error:
                if error.status != 404:
                    raise
    return files


def _release_path(name: str, downloader: _Downloader) -> str:
    """Find the path of a dataset's newest release in the arena's registry."""
    unknown = f"name: {name!r} is not a public dataset; choose from"
    try:
        reply = downloader.get("github", f"https://raw.githubusercontent.com/{_ARENA}/main/registry.json")
    except ServiceError as error:
        if name in PUBLIC:
            raise
        raise InputError(f"{unknown} {', '.join(PUBLIC)} (the arena's registry is unread: {error})") from None
    with checking_reply_form("github"):
        # The registry lists a dataset's newest release first.
        entries = [entry for entry in reply.json()["datasets"] if entry["releases"]]
        paths = {str(entry["name"]): str(entry["releases"][0]["path"]) for entry in entries}
    if name in paths:
        return paths[name]
    if name in PUBLIC:
        return f"datasets/{name}/releases/v1.0.0/tasks.jsonl"
    raise InputError(f"{unknown} {', '.join({**PUBLIC, **paths})}", field="name")


def _rounds(downloader: _Downloader) -> list[str]:
    """List the due dates of ForecastBench's rounds, oldest first."""
    names = downloader.github_names(_FORECASTBENCH, "datasets/question_sets")
    dues = sorted(name.removesuffix("-llm.json") for name in names if _QUESTION_SET.fullmatch(name))
    if not dues:
        raise ServiceError(f"github lists no question set in {_FORECASTBENCH}")
    return dues


def _resolved_rounds(downloader: _Downloader) -> list[str]:
    """List the due dates of the ForecastBench rounds that have a resolution set."""
    dues = _rounds(downloader)
    resolutions = downloader.github_names(_FORECASTBENCH, "datasets/resolution_sets")
    return [due for due in dues if due >= _FIRST_ROUND and f"{due}_resolution_set.json" in resolutions]


def _question_set(due: str, audience: str, downloader: _Downloader) -> File:
    return downloader.github(_FORECASTBENCH, f"datasets/question_sets/{due}-{audience}.json")


def _round(due: str, audience: str, downloader: _Downloader) -> Iterator[File]:
    yield _question_set(due, audience, downloader)
    yield downloader.github(_FORECASTBENCH, f"datasets/resolution_sets/{due}_resolution_set.json")
