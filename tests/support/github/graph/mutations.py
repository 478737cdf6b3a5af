"""The mutations served. Each takes its input object and returns its payload."""

from functools import partial

from ..pulls import Pull
from ..records import Comment, InlineComment, Post, Review, Thread
from ..rest.comments import add_comment, check_length
from ..rest.reviews import INLINE, check_review_body
from .connections import connection


def _add_comment(nodes, input):
    pull = nodes.find(input["subjectId"], Pull)
    comment = add_comment(pull, nodes.token.user.login, input["body"])
    (edge,) = connection([comment], nodes.node)["edges"]
    return {"commentEdge": edge, "subject": nodes.node(pull)}


def _update_comment(nodes, input):
    comment = nodes.find(input["id"], Comment)
    check_length(nodes.gh, input["body"])
    comment.edit(input["body"], nodes.token.user.login)
    return {"issueComment": nodes.node(comment)}


def _delete_comment(nodes, input):
    nodes.find(input["id"], Comment).delete()
    return {}


def _update_review(nodes, input):
    review = nodes.find(input["pullRequestReviewId"], Review)
    check_review_body(nodes.gh, input["body"])
    review.edit(input["body"], nodes.token.user.login)
    return {"pullRequestReview": nodes.node(review)}


def _update_inline_comment(nodes, input):
    comment = nodes.find(input["pullRequestReviewCommentId"], InlineComment)
    check_length(nodes.gh, input["body"], INLINE)
    comment.edit(input["body"], nodes.token.user.login)
    return {"pullRequestReviewComment": nodes.node(comment)}


def _reply(nodes, input):
    thread = nodes.find(input["pullRequestReviewThreadId"], Thread)
    check_length(nodes.gh, input["body"], INLINE)
    return {"comment": nodes.node(thread.pull.reply(thread, nodes.token.user.login, input["body"]))}


def _minimize(nodes, input):
    post = nodes.find(input["subjectId"], Post)
    post.minimized = input["classifier"].lower().replace("_", "-")
    return {"minimizedComment": nodes.node(post)}


def _unminimize(nodes, input):
    post = nodes.find(input["subjectId"], Post)
    post.minimized = None
    return {"unminimizedComment": nodes.node(post)}


def _set_resolved(nodes, input, *, resolved):
    nodes.token.require("contents", "write")
    thread = nodes.find(input["threadId"], Thread)
    thread.resolved_by = (thread.resolved_by or nodes.token.user.login) if resolved else None
    return {"thread": nodes.node(thread)}


MUTATIONS = {
    "addComment": _add_comment,
    "updateIssueComment": _update_comment,
    "deleteIssueComment": _delete_comment,
    "updatePullRequestReview": _update_review,
    "updatePullRequestReviewComment": _update_inline_comment,
    "addPullRequestReviewThreadReply": _reply,
    "minimizeComment": _minimize,
    "unminimizeComment": _unminimize,
    "resolveReviewThread": partial(_set_resolved, resolved=True),
    "unresolveReviewThread": partial(_set_resolved, resolved=False),
}


def mutations(nodes):
    def run(mutation, input):
        nodes.token.require("pull_requests", "write")
        return mutation(nodes, input) | {"clientMutationId": input.get("clientMutationId")}

    return {name: partial(run, mutation) for name, mutation in MUTATIONS.items()}
