"""What demur's own identity has written on a pull request, and the ways to write more."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import NamedTuple

from demur.hosts.github.api import PAGE_SIZE, Api, Json

_POST = "id fullDatabaseId url body viewerDidAuthor"
_NODES = {
    "comments": _POST,
    "reviews": f"{_POST} state",
    "reviewThreads": f"""id isResolved viewerCanResolve resolvedBy {{ login }}
        comments(first: 1) {{ nodes {{ {_POST} }} }}""",
}


class Post(NamedTuple):
    id: int
    node_id: str
    url: str
    body: str


class Thread(NamedTuple):
    node_id: str
    first: Post
    resolved: bool
    resolved_by: str
    can_resolve: bool


class Listing(NamedTuple):
    head: str
    comments: list[Post]
    reviews: list[Post]
    threads: list[Thread]
    pages: int = 1


class RepositoryComments:
    """demur's comments on all pull requests of a repository."""

    def __init__(self, api: Api, viewer_id: int) -> None:
        self.api, self._viewer_id = api, viewer_id

    async def recent(self, since: int, page: int) -> tuple[list[Post], bool]:
        """One page, the latest first, and whether there may be more."""
        batch = await self._page(_timestamp(since), "desc", page)
        return self._own(batch), len(batch) == PAGE_SIZE

    async def since(self, since: int) -> AsyncIterator[Post]:
        """Paged by time, because an edit or a deletion shifts numbered pages."""
        after, page = _timestamp(since), 1
        while True:
            batch = await self._page(after, "asc", page)
            for post in self._own(batch):
                yield post
            if len(batch) < PAGE_SIZE:
                return
            # A second back, since the documentation does not say whether `since` is inclusive.
            last = _timestamp(int(datetime.fromisoformat(batch[-1]["updated_at"]).timestamp()) - 1)
            after, page = (last, 1) if last > after else (after, page + 1)

    async def _page(self, since: str, direction: str, page: int) -> Json:
        return await self.api.get(
            "issues/comments",
            since=since,
            sort="updated",
            direction=direction,
            per_page=PAGE_SIZE,
            page=page,
        )

    def _own(self, batch: Json) -> list[Post]:
        return [_rest_post(x) for x in batch if (x["user"] or {}).get("id") == self._viewer_id]


class Conversation(RepositoryComments):
    def __init__(self, api: Api, viewer_id: int, number: int) -> None:
        super().__init__(api, viewer_id)
        self.number = number

    async def listing(self, *connections: str) -> Listing:
        """Paged by cursor, all `connections` in the same requests."""
        nodes: dict[str, list[Json]] = {name: [] for name in _NODES}
        cursors: dict[str, str | None] = dict.fromkeys(connections)
        requests = 0
        while cursors:
            requests += 1
            fields = " ".join(
                f"{name}(first: {PAGE_SIZE}, after: ${name}) "
                f"{{ nodes {{ {_NODES[name]} }} pageInfo {{ hasNextPage endCursor }} }}"
                for name in cursors
            )
            query = f"pullRequest(number: {self.number:d}) {{ headRefOid {fields} }}"
            pull = (await self.api.query_repository(query, "", **cursors))["pullRequest"]
            for name in cursors:
                nodes[name] += filter(None, pull[name]["nodes"])
            pages = {name: pull[name]["pageInfo"] for name in cursors}
            cursors = {
                name: page["endCursor"] for name, page in pages.items() if page["hasNextPage"]
            }
        return Listing(
            pull["headRefOid"],
            [_post(x) for x in nodes["comments"] if x["viewerDidAuthor"]],
            [
                _post(x)
                for x in nodes["reviews"]
                if x["viewerDidAuthor"] and x["state"] != "PENDING"
            ],
            [
                Thread(
                    x["id"],
                    _post(first),
                    x["isResolved"],
                    (x["resolvedBy"] or {}).get("login", ""),
                    x["viewerCanResolve"],
                )
                for x in nodes["reviewThreads"]
                for first in x["comments"]["nodes"]
                if first and first["viewerDidAuthor"]
            ],
            requests,
        )

    async def comment(self, body: str) -> Post:
        return _rest_post(
            await self.api.write("POST", f"issues/{self.number}/comments", {"body": body})
        )

    async def edit_comment(self, post: Post, body: str) -> None:
        await self.api.write("PATCH", f"issues/comments/{post.id}", {"body": body})

    async def minimise(self, post: Post) -> None:
        await self.api.graphql(
            "mutation($id: ID!) { minimizeComment(input: {subjectId: $id, classifier: RESOLVED}) "
            "{ clientMutationId } }",
            id=post.node_id,
        )

    async def review(self, body: str, commit: str | None, comments: Json) -> None:
        review = {"body": body, "event": "COMMENT", "comments": comments}
        await self.api.write(
            "POST",
            f"pulls/{self.number}/reviews",
            review | ({"commit_id": commit} if commit else {}),
        )

    async def edit_review(self, post: Post, body: str) -> None:
        await self.api.write("PUT", f"pulls/{self.number}/reviews/{post.id}", {"body": body})

    async def edit_inline(self, post: Post, body: str) -> None:
        await self.api.write("PATCH", f"pulls/comments/{post.id}", {"body": body})

    async def reply_inline(self, first_comment_id: int, body: str) -> None:
        path = f"pulls/{self.number}/comments/{first_comment_id:d}/replies"
        await self.api.write("POST", path, {"body": body})

    async def resolve(self, thread: Thread) -> None:
        await self.api.graphql(
            "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) "
            "{ clientMutationId } }",
            id=thread.node_id,
        )


def _post(node: Json) -> Post:
    return Post(int(node["fullDatabaseId"]), node["id"], node["url"], node["body"])


def _rest_post(comment: Json) -> Post:
    return Post(comment["id"], comment["node_id"], comment["html_url"], comment.get("body") or "")


def _timestamp(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
