"""GitHub in memory, behind the four methods of `Api`.

Writes take effect in one order. Each client sees a prefix of that order which may lag and never
shrinks, with one such prefix for REST and another for GraphQL.
"""

import asyncio
import re
from datetime import UTC, datetime
from functools import cache
from itertools import count

from demur import markers
from demur.errors import HostError, Refused, UnknownOutcome

DEMUR, PERSON = 1, 2
_CONNECTION = re.compile(r"(\w+)\(first: \d+, after")


class Post:
    def __init__(self, id, kind, pull, author):
        self.id, self.kind, self.pull, self.author = id, kind, pull, author
        self.versions = []  # (time, body); None once deleted

    @property
    def body(self):
        return self.versions[-1][1]

    def as_of(self, moment):
        for version in reversed(self.versions):
            if version[0] <= moment:
                return version
        return 0, None


class GitHub:
    def __init__(self, world):
        self.world = world
        self.posts = {}
        self.checks = []  # (process, check run)
        self.in_flight = 0
        self.last_change = 0.0
        self.decode = cache(markers.decode)
        self._ids = count(1)

    def markers(self, pull):
        """As a reader would find them at this instant: comments, then reviews."""
        own = (x for x in self.posts.values() if x.pull == pull and x.author == DEMUR and x.body)
        return filter(None, (self.decode(x.body) for x in sorted(own, key=lambda x: x.kind)))

    def add(self, kind, pull, author, body, at=None):
        post = Post(next(self._ids), kind, pull, author)
        self.posts[post.id] = post
        self.set(post, body, at)
        return post

    def set(self, post, body, at=None):
        post.versions.append((self.world.time() if at is None else at, body))
        if post.author == DEMUR:
            self.last_change = self.world.time()

    def apply(self, process, verb, path, body):
        match verb, path.split("/"):
            case "POST", ["issues", pull, "comments"]:
                post = self.add("comments", int(pull), DEMUR, body["body"])
                return self.as_rest(post, *post.versions[-1])
            case "POST", ["pulls", pull, "reviews"]:
                return self.add("reviews", int(pull), DEMUR, body["body"])
            case ("PATCH", ["issues", "comments", id]) | ("PUT", ["pulls", _, "reviews", id]):
                if (post := self.posts[int(id)]).body is None:
                    return Refused("Not Found", 404)
                return self.set(post, body["body"])
            case "POST", ["check-runs"]:
                return self.checks.append((process, body))
        raise AssertionError(f"the simulation does not serve {verb} {path}")

    def connection(self, kind, pull, moment, cursor):
        shown = [
            (post, body)
            for post in self.posts.values()
            if post.kind == kind and post.pull == pull
            if (body := post.as_of(moment)[1]) is not None
        ]
        page, following = self.page(shown, int(cursor or 0), self.world.page_size)
        nodes = [
            {
                "id": str(post.id),
                "fullDatabaseId": post.id,
                "url": f"#{post.id}",
                "body": body,
                "viewerDidAuthor": self.shown_author(post) == DEMUR,
                "state": "COMMENTED",
            }
            for post, body in page
        ]
        self.world.seen["listings that paged"] += bool(following and not cursor)
        return {
            "nodes": nodes,
            "pageInfo": {"hasNextPage": bool(following), "endCursor": following},
        }

    def page(self, shown, cursor, size):
        rest = [row for row in shown if row[0].id > cursor]
        return rest[:size], str(rest[size - 1][0].id) if len(rest) > size else None

    def shown_author(self, post):
        return post.author

    def repository_comments(self, moment, since, sort, direction, per_page, page):
        oldest = datetime.fromisoformat(since).timestamp() - self.world.scenario.start
        rows = [
            (at, post.id, body)
            for post in self.posts.values()
            for at, body in [post.as_of(moment)]
            if post.kind == "comments" and body is not None and at >= oldest
        ]
        rows.sort(reverse=direction == "desc")
        self.world.seen["month listings that paged"] += len(rows) > per_page and page == 1
        rows = rows[(page - 1) * per_page : page * per_page]
        return [self.as_rest(self.posts[id], at, body) for at, id, body in rows]

    def as_rest(self, post, at, body):
        updated = datetime.fromtimestamp(int(self.world.scenario.start + at), UTC)
        return {
            "id": post.id,
            "node_id": str(post.id),
            "html_url": f"#{post.id}",
            "body": body,
            "user": {"id": self.shown_author(post)},
            "updated_at": updated.isoformat(),
        }


class Client:
    """One process's connection."""

    repository = "acme/shop"

    def __init__(self, process):
        self._process, self._world, self._github = process, process.world, process.world.github
        self._seen_up_to = {"rest": float("-inf"), "graphql": float("-inf")}

    async def get(self, path, **parameters):
        moment = await self._read("rest")
        if path == "issues/comments":
            return self._github.repository_comments(moment, **parameters)
        return {"check_runs": [check for _, check in self._github.checks]}

    async def query_repository(self, fields, beside="", **cursors):
        moment, pull = await self._read("graphql"), int(re.search(r"number: (\d+)", fields)[1])
        pages = {
            kind: self._github.connection(kind, pull, moment, cursors[kind])
            for kind in _CONNECTION.findall(fields)
        }
        return {"pullRequest": {"headRefOid": "head", **pages}}

    async def graphql(self, query, **variables):
        await self._process.round_trip(self._world.latency)
        self._world.seen["holds minimised"] += 1

    async def write(self, verb, path, body):
        world, github, results = self._world, self._github, []
        fate = (
            world.strikes("write errors", 0.2, "writes refused", "writes lost", "502 after a write")
            or world.strikes("late writes", 0.25, "writes that landed late")
            or "done"
        )

        def land():
            github.in_flight -= 1
            results.append(github.apply(self._process, verb, path, body))
            world.audit(self._process.job.pull)
            world.people.act()

        def send():
            latency = world.latency()
            if fate not in ("writes refused", "writes lost"):
                late = fate == "writes that landed late"
                delay = world.rng.choice((2, 20, 90, 5000)) * world.rng.random() if late else 0
                github.in_flight += 1
                asyncio.get_running_loop().call_later(latency / 2 + delay, land)
            return latency

        await self._process.round_trip(send)
        if fate == "writes refused":
            raise Refused("secondary rate limit", 403)
        if fate != "done":
            raise UnknownOutcome("502")
        if isinstance(results[0], Refused):
            raise results[0]
        return results[0]

    async def _read(self, api):
        world = self._world
        await self._process.round_trip(world.latency)
        if world.strikes("read errors", 0.05, "reads that failed"):
            raise HostError("502")
        world.people.act()
        lag = world.lag * world.rng.choice((0, world.rng.random(), 1, 1))
        moment = max(self._seen_up_to[api], world.time() - lag)
        self._seen_up_to[api] = moment
        world.seen["stale reads"] += moment < self._github.last_change
        return moment
