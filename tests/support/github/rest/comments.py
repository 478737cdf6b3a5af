"""Issue comments, and reactions to comments of both kinds."""

from collections import namedtuple

from ..settings import stamp
from ..wire import Refusal, Reply, invalid
from .routing import by_id, route

TOO_LONG = "Body is too long (maximum is 65536 characters)"

Reaction = namedtuple("Reaction", "id author content created_at")


def check_length(gh, body, resource="IssueComment"):
    if not body.strip():
        raise invalid(resource, "body", "Body cannot be blank")
    if resource == "IssueComment":  # the message speaks of characters, the limit is in bytes
        too_long = len(body.encode()) > gh.limits.issue_comment_bytes
    else:
        too_long = len(body) > gh.limits.review_characters
    if too_long:
        raise invalid(resource, "body", TOO_LONG)


def add_comment(pull, author, body):
    check_length(pull.gh, body)
    if len(pull.comments) >= pull.gh.limits.issue_comments:
        raise Refusal(403, "Commenting is disabled on issues with more than 2500 comments")
    return pull.comment(author, body)


def all_comments(gh):
    return [comment for pull in gh.pulls.values() for comment in pull.comments]


def all_inline_comments(gh):
    return [comment for pull in gh.pulls.values() for comment in pull.inline_comments]


@route("GET", "/issues/comments", "pull_requests")
def list_for_repository(call):
    return call.page(call.listed(all_comments(call.gh)), call.shapes.comment)


@route("GET", "/issues/{issue_number}/comments", "pull_requests")
def list_for_issue(call, number):
    call.query.pop("sort", None)  # this listing has one order
    return call.page(call.listed(call.pull(number).comments), call.shapes.comment)


@route("POST", "/issues/{issue_number}/comments", "pull_requests")
def create(call, number):
    comment = add_comment(call.pull(number), call.login, call.body["body"])
    return Reply(call.shapes.comment(comment), 201)


@route("GET", "/issues/comments/{comment_id}", "pull_requests")
def get(call, comment_id):
    return call.shapes.comment(by_id(all_comments(call.gh), comment_id))


@route("PATCH", "/issues/comments/{comment_id}", "pull_requests")
def edit(call, comment_id):
    comment = by_id(all_comments(call.gh), comment_id)
    check_length(call.gh, call.body["body"])
    comment.edit(call.body["body"], call.login)
    return call.shapes.comment(comment)


@route("DELETE", "/issues/comments/{comment_id}", "pull_requests")
@route("DELETE", "/pulls/comments/{comment_id}", "pull_requests")
def delete(call, comment_id):
    _either_kind(call, comment_id).delete()
    return Reply(status=204)


def _either_kind(call, comment_id):
    inline = call.request.path.split("/")[4] == "pulls"
    return by_id((all_inline_comments if inline else all_comments)(call.gh), comment_id)


def _reaction(call, reaction):
    return {
        "id": reaction.id,
        "node_id": f"REA_kwDO{reaction.id}",
        "user": call.shapes.user(reaction.author),
        "content": reaction.content,
        "created_at": stamp(reaction.created_at),
    }


@route("GET", "/issues/comments/{comment_id}/reactions", "pull_requests")
@route("GET", "/pulls/comments/{comment_id}/reactions", "pull_requests")
def list_reactions(call, comment_id):
    reactions = _either_kind(call, comment_id).reactions
    wanted = [one for one in reactions if call.query.get("content", one.content) == one.content]
    return call.page(wanted, lambda reaction: _reaction(call, reaction))


@route("POST", "/issues/comments/{comment_id}/reactions", "pull_requests")
@route("POST", "/pulls/comments/{comment_id}/reactions", "pull_requests")
def react(call, comment_id):
    reactions, content = _either_kind(call, comment_id).reactions, call.body["content"]
    for reaction in reactions:
        if (reaction.author, reaction.content) == (call.login, content):
            return _reaction(call, reaction)
    reactions.append(Reaction(call.gh.next_id(), call.login, content, call.gh.clock.now()))
    return Reply(_reaction(call, reactions[-1]), 201)


@route("DELETE", "/issues/comments/{comment_id}/reactions/{reaction_id}", "pull_requests")
@route("DELETE", "/pulls/comments/{comment_id}/reactions/{reaction_id}", "pull_requests")
def remove_reaction(call, comment_id, reaction_id):
    reactions = _either_kind(call, comment_id).reactions
    reactions.remove(by_id(reactions, reaction_id))
    return Reply(status=204)
