"""Pull requests, their files, commits and labels."""

from ..wire import Refusal
from .code import diff_reply
from .comments import check_length
from .routing import route


@route("GET", "/pulls", "pull_requests")
def list_pulls(call):
    query = call.query
    pulls = [
        pull
        for pull in call.gh.pulls.values()
        if query.get("state", "open") in ("all", pull.state)
        and query.get("base", pull.base_ref) == pull.base_ref
        and query.get("head", pull.head_ref).rpartition(":")[2] == pull.head_ref
    ]
    sort = query.get("sort", "created")
    direction = query.get("direction", "desc" if sort == "created" else "asc")

    def rank(pull):
        ranks = {"updated": pull.updated_at, "popularity": len(pull.comments)}
        return ranks.get(sort, pull.created_at), pull.number

    return call.page(sorted(pulls, key=rank, reverse=direction == "desc"), call.shapes.pull)


@route("GET", "/pulls/{pull_number}", "pull_requests")
def get_pull(call, number):
    pull = call.pull(number)
    if call.request.accepts(".diff"):
        return diff_reply(call, pull.diff())
    return call.shapes.full_pull(pull)


@route("PATCH", "/pulls/{pull_number}", "pull_requests")
def update_pull(call, number):
    pull = call.pull(number)
    if call.body.get("body"):
        check_length(call.gh, call.body["body"], "PullRequest")
    pull.title, pull.body = call.body.get("title", pull.title), call.body.get("body", pull.body)
    pull.updated_at = call.gh.clock.now()
    if call.body.get("state") == "closed":
        pull.close()
    return call.shapes.full_pull(pull)


@route("GET", "/pulls/{pull_number}/files", "pull_requests")
def files(call, number):
    pull = call.pull(number)
    changed = list(pull.diff().files.values())[: call.gh.limits.pull_files]
    return call.page(changed, lambda file: call.shapes.file(file, pull.head_sha))


@route("GET", "/pulls/{pull_number}/commits", "pull_requests")
def commits(call, number):
    return call.page(call.pull(number).commits[: call.gh.limits.pull_commits], call.shapes.commit)


@route("GET", "/issues/{issue_number}", "pull_requests")
def issue(call, number):
    return call.shapes.issue(call.pull(number))


@route("GET", "/labels", "pull_requests")
def repository_labels(call):
    names = {name for pull in call.gh.pulls.values() for name in pull.labels}
    return call.page(sorted(names), call.shapes.label)


@route("GET", "/issues/{issue_number}/labels", "pull_requests")
def labels(call, number):
    return call.page(call.pull(number).labels, call.shapes.label)


@route("POST", "/issues/{issue_number}/labels", "pull_requests")
@route("PUT", "/issues/{issue_number}/labels", "pull_requests")
def set_labels(call, number):
    pull = call.pull(number)
    given = call.body.get("labels", []) if isinstance(call.body, dict) else call.body
    names = [label if isinstance(label, str) else label["name"] for label in given]
    kept = pull.labels if call.request.method == "POST" else []
    pull.labels = list(dict.fromkeys(kept + names))
    return [call.shapes.label(name) for name in pull.labels]


@route("DELETE", "/issues/{issue_number}/labels/{name}", "pull_requests")
def remove_label(call, number, name):
    pull = call.pull(number)
    if name not in pull.labels:
        raise Refusal(404, "Label does not exist")
    pull.labels.remove(name)
    return [call.shapes.label(name) for name in pull.labels]
