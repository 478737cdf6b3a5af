"""Reviews and their inline comments."""

from ..anchors import BadAnchor, place
from ..people import ACTIONS_BOT
from ..wire import Reply, invalid, unprocessable
from .comments import TOO_LONG, all_inline_comments, check_length
from .routing import by_id, route

STATES = {
    None: "PENDING",
    "COMMENT": "COMMENTED",
    "APPROVE": "APPROVED",
    "REQUEST_CHANGES": "CHANGES_REQUESTED",
}
INLINE = "PullRequestReviewComment"
ONE_PENDING = "User can only have one pending review per pull request"


def check_review_body(gh, body):
    if len(body) > gh.limits.review_characters:
        raise unprocessable(TOO_LONG)


def _check_event(call, pull, event, body, comments):
    check_review_body(call.gh, body)
    if event == "APPROVE" and call.login == ACTIONS_BOT:
        raise unprocessable("GitHub Actions is not permitted to approve pull requests.")
    if event in ("APPROVE", "REQUEST_CHANGES") and call.login == pull.author:
        verb = "approve" if event == "APPROVE" else "request changes on"
        raise unprocessable(f"Can not {verb} your own pull request")
    # PR-Agent and others submit inline comments with no body, and GitHub takes them.
    if event in ("COMMENT", "REQUEST_CHANGES") and not (body.strip() or comments):
        raise unprocessable(f"Body is required for {event}")


def _has_pending(call, pull):
    return any((one.author, one.state) == (call.login, "PENDING") for one in pull.reviews)


def _review(call, number, review_id):
    reviews = call.pull(number).reviews
    return by_id([r for r in reviews if r.state != "PENDING" or r.author == call.login], review_id)


@route("GET", "/pulls/{pull_number}/reviews", "pull_requests")
def list_reviews(call, number):
    return call.page(call.gh.listed(call.request, call.pull(number).reviews), call.shapes.review)


@route("POST", "/pulls/{pull_number}/reviews", "pull_requests")
def create_review(call, number):
    pull, event, body = call.pull(number), call.body.get("event"), call.body.get("body", "")
    commit_id, drafts = call.body.get("commit_id", pull.head_sha), call.body.get("comments", [])
    if _has_pending(call, pull):
        raise unprocessable(ONE_PENDING)
    _check_event(call, pull, event, body, drafts)
    if commit_id not in pull.commits:
        raise unprocessable("The commitOID is not part of the pull request")
    threads = [_place_draft(pull, commit_id, draft) for draft in drafts]
    review = pull.review(call.login, body, STATES[event], commit_id)
    for thread, draft in zip(threads, drafts, strict=True):
        pull.reply(thread, call.login, draft["body"], review)
    return call.shapes.review(review)


def _place_draft(pull, commit_id, draft):
    if "subject_type" in draft:
        raise unprocessable("Field is not defined on DraftPullRequestReviewThread: subjectType")
    if not draft["body"].strip():
        raise unprocessable("Body can't be blank")
    check_review_body(pull.gh, draft["body"])
    try:
        return place(pull, commit_id, draft)
    except BadAnchor as error:
        raise unprocessable(str(error)) from None


@route("GET", "/pulls/{pull_number}/reviews/{review_id}", "pull_requests")
def get_review(call, number, review_id):
    return call.shapes.review(_review(call, number, review_id))


@route("PUT", "/pulls/{pull_number}/reviews/{review_id}", "pull_requests")
def edit_review(call, number, review_id):
    review = _review(call, number, review_id)
    check_review_body(call.gh, call.body["body"])
    review.edit(call.body["body"], call.login)
    return call.shapes.review(review)


@route("DELETE", "/pulls/{pull_number}/reviews/{review_id}", "pull_requests")
def delete_review(call, number, review_id):
    review = _review(call, number, review_id)
    if review.state != "PENDING":
        raise unprocessable("Can not delete a non-pending pull request review")
    for comment in review.comments:
        comment.delete()
    review.pull.reviews.remove(review)
    return call.shapes.review(review)


@route("POST", "/pulls/{pull_number}/reviews/{review_id}/events", "pull_requests")
def submit_review(call, number, review_id):
    review = _review(call, number, review_id)
    if review.state != "PENDING":
        raise unprocessable("Can not submit a non-pending pull request review")
    body = call.body.get("body", review.body)
    _check_event(call, review.pull, call.body["event"], body, review.comments)
    review.body, review.state = body, STATES[call.body["event"]]
    return call.shapes.review(review)


@route("PUT", "/pulls/{pull_number}/reviews/{review_id}/dismissals", "pull_requests")
def dismiss_review(call, number, review_id):
    review = _review(call, number, review_id)
    if review.state not in ("APPROVED", "CHANGES_REQUESTED"):
        raise unprocessable(f"Can not dismiss a {review.state.lower()} pull request review")
    review.state = "DISMISSED"
    return call.shapes.review(review)


@route("GET", "/pulls/{pull_number}/reviews/{review_id}/comments", "pull_requests")
def list_for_review(call, number, review_id):
    comments = _review(call, number, review_id).comments
    return call.page(call.listed(comments), call.shapes.inline_comment)


@route("GET", "/pulls/{pull_number}/comments", "pull_requests")
def list_for_pull(call, number):
    return call.page(call.listed(call.pull(number).inline_comments), call.shapes.inline_comment)


@route("GET", "/pulls/comments", "pull_requests")
def list_for_repository(call):
    return call.page(call.listed(all_inline_comments(call.gh)), call.shapes.inline_comment)


@route("POST", "/pulls/{pull_number}/comments", "pull_requests")
def create_comment(call, number):
    if "in_reply_to" in call.body:
        return reply(call, number, call.body["in_reply_to"])
    pull = call.pull(number)
    if call.body["commit_id"] not in pull.commits:
        field = "pull_request_review_thread.end_commit_oid"
        raise invalid(INLINE, field, f"{field} is not part of the pull request")
    try:
        return _post(call, place(pull, call.body["commit_id"], call.body))
    except BadAnchor as error:
        raise invalid(INLINE, error.field, f"{error.field} {error.problem}") from None


@route("POST", "/pulls/{pull_number}/comments/{comment_id}/replies", "pull_requests")
def reply(call, number, comment_id):
    return _post(call, by_id(call.pull(number).inline_comments, comment_id).thread)


def _post(call, thread):
    check_length(call.gh, call.body["body"], INLINE)
    if _has_pending(call, thread.pull):
        raise invalid("PullRequestReview", "user_id", ONE_PENDING)
    comment = thread.pull.reply(thread, call.login, call.body["body"])
    return Reply(call.shapes.inline_comment(comment), 201)


@route("GET", "/pulls/comments/{comment_id}", "pull_requests")
def get_comment(call, comment_id):
    return call.shapes.inline_comment(by_id(all_inline_comments(call.gh), comment_id))


@route("PATCH", "/pulls/comments/{comment_id}", "pull_requests")
def edit_comment(call, comment_id):
    comment = by_id(all_inline_comments(call.gh), comment_id)
    check_length(call.gh, call.body["body"], INLINE)
    comment.edit(call.body["body"], call.login)
    return call.shapes.inline_comment(comment)
