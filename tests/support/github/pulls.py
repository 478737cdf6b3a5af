"""A pull request, and what people do to it in the browser."""

import hashlib
from dataclasses import dataclass, field

from .anchors import place
from .records import Comment, InlineComment, Review
from .settings import parse_time


@dataclass(eq=False, kw_only=True)
class Pull:
    gh: object = field(repr=False)
    id: int
    number: int
    title: str
    body: str | None
    author: str
    draft: bool
    labels: list
    fork: bool
    base: str  # as the test named it: a branch or a commit
    head: str
    state: str = "open"

    def __post_init__(self):
        self.comments, self.reviews, self.threads = [], [], []
        self.created_at = self.gh.clock.now()
        self.closed_at = self.merged_at = self.head_sha = None
        self.base_ref = self.base if self.gh.is_branch(self.base) else self.gh.default_branch
        self.head_ref = self.head if self.gh.is_branch(self.head) else f"change-{self.number}"
        self.push()

    @property
    def url(self):
        return f"{self.gh.html_url}/pull/{self.number}"

    @property
    def node_id(self):
        return f"PR_kwDO{self.id}"

    @property
    def merge_sha(self):
        """Stands for the test merge commit: it is in no pull request, and cannot be read."""
        return hashlib.sha1(f"{self.base_sha}{self.head_sha}".encode()).hexdigest()

    @property
    def commits(self):
        return self.gh.store.between(self.base_sha, self.head_sha)

    @property
    def inline_comments(self):
        comments = [comment for thread in self.threads for comment in thread.comments]
        return sorted(comments, key=lambda comment: comment.id)

    def diff(self, head=None):
        store, head = self.gh.store, head or self.head_sha
        return store.diff(store.merge_base(self.base_sha, head), head)

    def push(self, head=None, base=None):
        """Move the head, by force if need be. Branch names are looked up afresh."""
        with self.gh.lock:
            head, base = head or self.head, base or self.base
            head_sha, base_sha = self.gh.resolve(head), self.gh.resolve(base)
            if not (head_sha and base_sha and self.gh.store.merge_base(base_sha, head_sha)):
                raise ValueError(f"{base} and {head} are not two commits with a common history")
            self.head, self.base, self.previous_head_sha = head, base, self.head_sha
            self.head_sha, self.base_sha = head_sha, base_sha
            self.updated_at = self.gh.clock.now()

    def close(self, at=None):
        self.state = "closed"
        self.closed_at = self.updated_at = parse_time(at) if at else self.gh.clock.now()

    def merge(self, at=None):
        """Mark it merged. No branch moves."""
        self.close(at)
        self.merged_at = self.closed_at

    def comment(self, author, body):
        with self.gh.lock:
            self.comments.append(Comment(pull=self, author=author, body=body))
            return self.comments[-1]

    def review(self, author, body="", state="COMMENTED", commit_id=None):
        with self.gh.lock:
            commit_id = commit_id or self.head_sha
            review = Review(pull=self, author=author, body=body, state=state, commit_id=commit_id)
            self.reviews.append(review)
            return review

    def start_thread(self, author, body, path, line, **anchor):
        thread = place(self, self.head_sha, {"path": path, "line": line, **anchor})
        return self.reply(thread, author, body).thread

    def reply(self, thread, author, body, review=None):
        """Add to a thread. As on GitHub, a lone comment brings an empty review with it."""
        with self.gh.lock:
            review = review or self.review(author)
            comment = InlineComment(
                pull=self, author=author, body=body, thread=thread, review=review
            )
            if not thread.comments:
                self.threads.append(thread)
            thread.comments.append(comment)
            return comment

    def resolve(self, thread, by):
        thread.resolved_by = by

    def unresolve(self, thread):
        thread.resolved_by = None
