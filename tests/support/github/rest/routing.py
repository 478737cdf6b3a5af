"""Routes, named by their OpenAPI path, and what every handler shares."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlencode

from ..settings import parse_time
from ..wire import Reply, not_found
from .shapes import Shapes

REPOSITORY = "/repos/{owner}/{repo}"
ROUTES = []


@dataclass
class Route:
    method: str
    template: str
    scope: str | None
    handler: object

    def __post_init__(self):
        template = self.template.replace("/{path}", "(?:/|$){path}")  # the root needs no slash
        self.pattern = re.compile(re.sub(r"\{(\w+)\}", _parameter_pattern, template))

    def authorize(self, gh, request, arguments):
        if "owner" in arguments and "{owner}/{repo}".format(**arguments).lower() != gh.name.lower():
            raise not_found()
        if self.scope:
            request.token.require(self.scope, "read" if self.method == "GET" else "write")

    def serve(self, gh, request, arguments):
        values = [value for name, value in arguments.items() if name not in ("owner", "repo")]
        result = self.handler(Call(gh, request), *values)
        return result if isinstance(result, Reply) else Reply(result)


def _parameter_pattern(parameter):
    name = parameter[1]
    if name.endswith(("_id", "_number")):
        return rf"(?P<{name}>\d+)"
    spans_slashes = name in ("path", "ref", "basehead", "branch", "tree_sha")
    return f"(?P<{name}>{'.*' if spans_slashes else '[^/]+'})"


def route(method, path, scope=None, *, root=REPOSITORY):
    def register(handler):
        ROUTES.append(Route(method, root + path, scope, handler))
        ROUTES.sort(key=lambda route: -len(route.template))  # commits/{ref}/status comes first
        return handler

    return register


def match(request):
    for route in ROUTES:
        if route.method == request.method and (found := route.pattern.fullmatch(request.path)):
            return route, {name: unquote(value) for name, value in found.groupdict().items()}
    return None, None


class Call:
    """One request, as a handler sees it."""

    def __init__(self, gh, request):
        self.gh, self.request = gh, request
        self.query, self.body = dict(request.query), request.json or {}
        self.login = request.user.login
        self.shapes = Shapes(gh, request.api)

    def pull(self, number):
        return by_id(self.gh.pulls.values(), number, "number")

    def commit(self, ref, refusal=None):
        if sha := self.gh.resolve(ref):
            return sha
        raise refusal or not_found()

    def listed(self, posts):
        """Posts as a listing shows them, after its `since`, `sort` and `direction`."""
        posts = self.gh.listed(self.request, posts)
        if "since" in self.query:
            since = parse_time(self.query["since"])
            posts = [post for post in posts if post.updated_at >= since]
        if "sort" not in self.query:  # then GitHub ignores the direction
            return sorted(posts, key=lambda post: post.id)
        moment = "updated_at" if self.query["sort"] == "updated" else "created_at"
        descending = self.query.get("direction") == "desc"
        return sorted(posts, key=lambda post: (getattr(post, moment), post.id), reverse=descending)

    def page(self, items, shape, default=30):
        size = min(int(self.query.get("per_page", 0)), 100) or default
        number = int(self.query.get("page", 0)) or 1
        last = max(-(-len(items) // size), 1)
        targets = {"next": number + 1, "last": last} if number < last else {}
        if number > 1:
            targets |= {"prev": number - 1, "first": 1}
        url = self.request.api + self.request.path
        links = ", ".join(
            f'<{url}?{urlencode(self.query | {"page": page})}>; rel="{relation}"'
            for relation, page in targets.items()
        )
        shown = [shape(item) for item in items[(number - 1) * size : number * size]]
        return Reply(shown, headers={"Link": links} if links else {})


def by_id(items, wanted, attribute="id"):
    for item in items:
        if getattr(item, attribute) == int(wanted):
            return item
    raise not_found()
