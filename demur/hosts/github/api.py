"""GitHub's REST and GraphQL endpoints through PyGithub, off the event loop."""

from collections.abc import Callable, Mapping
from typing import Any

import anyio
import requests
from github import Auth, GithubException
from github.MainClass import Github
from github.Requester import Requester

from demur.errors import HostError, Refused, UnknownOutcome

# GitHub ends a request after ten seconds. A cancelled run does not wait for it: see `_send`.
TIMEOUT_SECONDS = 12
READ_PAUSES = (0.5, 2)
MAX_RATE_LIMIT_WAIT = 60
PAGE_SIZE = 100

Json = Any


class Api:
    def __init__(self, token: str, repository: str, api_url: str, graphql_url: str = "") -> None:
        self.repository = repository
        self._token, self._api_url = token, api_url.rstrip("/")
        self._graphql_url = graphql_url or f"{self._api_url.removesuffix('/v3')}/graphql"
        self._idle: Requester | None = None
        self._turn = anyio.Lock()

    async def get(self, path: str, **parameters: str | int) -> Json:
        url = f"/repos/{self.repository}/{path}".rstrip("/")
        return await self._request(
            f"read {path}", lambda r: r.requestJsonAndCheck("GET", url, parameters)
        )

    async def write(self, verb: str, path: str, body: Mapping[str, Json]) -> Json:
        url = f"/repos/{self.repository}/{path}"
        return await self._request(
            f"{verb} {path}", lambda r: r.requestJsonAndCheck(verb, url, input=body), is_write=True
        )

    async def graphql(self, query: str, **variables: Json) -> Json:
        body, is_write = {"query": query, "variables": variables}, query.startswith("mutation")
        answer = await self._request(
            "run a GraphQL query",
            lambda r: r.requestJsonAndCheck("POST", self._graphql_url, input=body),
            is_write,
        )
        if errors := answer.get("errors"):
            raise Refused(f"GitHub refused a GraphQL query: {errors[0].get('message')}", 400)
        return answer["data"]

    async def query_repository(self, fields: str, beside: str = "", **strings: str | None) -> Json:
        """Others' text goes in `strings`, which are variables, and never in `fields`."""
        owner, _, name = self.repository.partition("/")
        declared = "".join(f", ${variable}: String" for variable in strings)
        query = (
            f"query($owner: String!, $name: String!{declared}) "
            f"{{ {beside} repository(owner: $owner, name: $name) {{ {fields} }} }}"
        )
        data = await self.graphql(query, owner=owner, name=name, **strings)
        return data | data["repository"]

    async def _request(
        self, what: str, call: Callable[[Requester], tuple[Json, Json]], is_write: bool = False
    ) -> Json:
        pauses = iter(READ_PAUSES)
        while True:
            try:
                return await self._send(call)
            except GithubException as error:
                wait, failure = _rate_limit_wait(error), _failure(what, error, is_write)
            except (requests.RequestException, ValueError) as error:
                kind = UnknownOutcome if is_write else HostError
                wait, failure = None, kind(f"could not {what} on GitHub: {type(error).__name__}")
            pause = next(pauses, None)
            if pause is None or (wait is None and type(failure) is not HostError):
                raise failure
            await anyio.sleep(pause if wait is None else wait)

    async def _send(self, call: Callable[[Requester], tuple[Json, Json]]) -> Json:
        """A client serves one thread at a time. One left behind in a cancelled call is dropped."""
        async with self._turn:
            requester, self._idle = self._idle or self._connect(), None
            _, body = await anyio.to_thread.run_sync(call, requester, abandon_on_cancel=True)
            self._idle = requester
        return body

    def _connect(self) -> Requester:
        return Github(
            auth=Auth.Token(self._token),
            base_url=self._api_url,
            timeout=TIMEOUT_SECONDS,
            retry=None,  # its default sends a POST again, which would post twice
            seconds_between_requests=None,
            seconds_between_writes=None,
            user_agent="demur",
        ).requester


def _failure(what: str, error: GithubException, is_write: bool) -> HostError:
    data = error.data if isinstance(error.data, dict) else {}
    said = f"{data.get('message', '')} {data.get('errors') or ''}".strip()[:300]
    message = f"could not {what} on GitHub: {error.status} {said}"
    if error.status >= 500:
        return UnknownOutcome(message) if is_write else HostError(message)
    if error.status == 403 and "rate limit" not in said.lower():
        message += ". The token needs contents: read, pull-requests: write and checks: write"
    return Refused(message, error.status)


def _rate_limit_wait(error: GithubException) -> float | None:
    """How long to wait before sending again, where GitHub asks for a wait worth making."""
    headers = {name.lower(): value for name, value in (error.headers or {}).items()}
    if error.status not in (403, 429):
        return None
    if (wait := headers.get("retry-after", "")).isdigit():
        return int(wait) if int(wait) <= MAX_RATE_LIMIT_WAIT else None
    return MAX_RATE_LIMIT_WAIT if "secondary rate limit" in str(error.data).lower() else None
