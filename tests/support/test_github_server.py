import base64
import json
import threading
from pathlib import Path

import httpx
import pytest

from tests.support.github import GitHubServer
from tests.support.github.rest.shapes import Shapes
from tests.support.repo import Repo

LINES = [f"line {number}\n" for number in range(1, 41)]
EDITED = [*LINES[:4], "five\n", *LINES[5:29], "thirty\n", *LINES[30:]]
COMMENTS = "comments(%s) { nodes { body } pageInfo { startCursor endCursor hasNextPage } }"


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("shop"))
    repo.commit({"cart.py": "".join(LINES), "old.txt": "moved\n", "gone.txt": "x\n"})
    changes = {"old.txt": None, "dir/né w.txt": "moved\n", "gone.txt": None, "logo.png": b"\0\1"}
    repo.commit(changes | {"cart.py": "".join(EDITED)}, branch="feature")
    repo.commit({"cart.py": "".join(["top\n", *EDITED[:29], "30\n", *EDITED[30:]])}, branch="next")
    (repo.path / "link").symlink_to("cart.py")
    (repo.path / "escape").symlink_to("/nowhere")
    repo.commit({"later.txt": "on main only\n"}, branch="main")
    return repo


@pytest.fixture
def gh(repo):
    with GitHubServer(repo.path, extra_files={".github/demur.toml": "[budget]\n"}) as server:
        yield server


@pytest.fixture
def pull(gh):
    return gh.open_pull("main", "feature", labels=["bug"])


@pytest.fixture
def api(gh, pull):
    base = f"{gh.url}/repos/acme/shop"
    with httpx.Client(base_url=base, headers=bearer(gh.workflow_token)) as client:
        yield client


@pytest.fixture
def ask(gh, api):
    def ask(query, token=gh.workflow_token):
        reply = api.post(gh.graphql_url, json={"query": query}, headers=bearer(token))
        assert reply.status_code == 200
        return reply.json()

    return ask


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def of_pull(fields):
    return (
        f'{{ repository(owner: "acme", name: "shop") {{ pullRequest(number: 1) {{ {fields} }}}}}}'
    )


def pull_data(reply):
    return reply["data"]["repository"]["pullRequest"]


def review(*anchors, **fields):
    comments = [{"path": "cart.py", "body": "Look", **anchor} for anchor in anchors]
    return {"event": "COMMENT", "body": "Verdict", "comments": comments, **fields}


def bodies(reply):
    return [comment["body"] for comment in reply.json()]


def test_files_are_the_diff_from_the_merge_base(gh, api):
    files = {file["filename"]: file for file in api.get("pulls/1/files").json()}
    assert {name: (f["status"], f["changes"], "patch" in f) for name, f in files.items()} == {
        "cart.py": ("modified", 4, True),
        "dir/né w.txt": ("renamed", 0, False),
        "gone.txt": ("removed", 1, True),
        "logo.png": ("added", 0, False),
    }
    assert files["gone.txt"]["patch"] == "@@ -1 +0,0 @@\n-x"
    assert api.get("compare/main...feature").json()["files"] == list(files.values())


def test_large_changes_lose_patches_files_and_the_diff(gh, api):
    diff = {"Accept": "application/vnd.github.diff"}
    assert api.get("pulls/1", headers=diff).text.startswith("diff --git a/cart.py")
    gh.limits.patch_lines, gh.limits.pull_files, gh.limits.diff_files = 5, 3, 3
    first = api.get("pulls/1/files?per_page=2")
    second = api.get(first.links["next"]["url"])
    assert (len(first.json()), len(second.json()), "next" in second.links) == (2, 1, False)
    assert "patch" not in first.json()[0]
    assert api.get("pulls/1").json()["changed_files"] == 4
    assert api.get("pulls/1", headers=diff).status_code == 406


def test_contents_come_from_the_ref_and_extra_files_leave_the_repository_alone(repo, gh, api):
    before = repo.git("count-objects")
    gh.extra_files["AGENTS.md"] = "Be kind"
    assert base64.b64decode(api.get("contents/AGENTS.md").json()["content"]) == b"Be kind"
    assert api.get("contents/AGENTS.md?ref=feature").status_code == 404
    assert api.get("branches/main").json()["commit"]["sha"] == gh.resolve("main")
    assert api.get("contents/link").json()["path"] == "cart.py"
    assert api.get("contents/escape").json()["target"] == "/nowhere"
    assert [entry["name"] for entry in api.get("contents/.github").json()] == ["demur.toml"]
    tree = {one["path"]: one for one in api.get("git/trees/feature?recursive=1").json()["tree"]}
    assert (tree["dir"]["mode"], tree["dir/né w.txt"]["size"]) == ("040000", 6)
    assert api.get(tree["logo.png"]["url"]).json()["content"] == "AAE=\n"
    assert repo.git("count-objects") == before


@pytest.mark.parametrize(
    ("anchor", "error"),
    [
        ({"line": 18}, "line must be part of the diff"),
        ({"line": 6, "side": "LEFT"}, "line must be part of the diff"),
        ({"line": 30, "start_line": 5}, "same hunk"),
        ({"line": 5, "start_line": 5}, "must precede"),
        ({"line": 1, "path": "later.txt"}, "path is invalid"),
        ({"line": 1, "path": "gone.txt"}, "line must be part of the diff"),
        ({"position": 99}, "position is invalid"),
        ({"line": 5, "body": "x" * 65_537}, "too long"),
    ],
)
def test_one_bad_comment_rejects_the_whole_review(api, pull, anchor, error):
    reply = api.post("pulls/1/reviews", json=review({"line": 5}, anchor))
    assert (reply.status_code, pull.reviews, pull.threads) == (422, [], [])
    assert error in reply.json()["errors"][0]


def test_a_review_needs_a_commit_of_the_pull_request_and_no_pending_one(api, pull):
    assert api.post("pulls/1/reviews", json=review(commit_id=pull.merge_sha)).status_code == 422
    assert api.post("pulls/1/reviews", json=review(event="APPROVE")).status_code == 422
    pending = api.post("pulls/1/reviews", json={"body": "Draft"}).json()
    assert "one pending review" in api.post("pulls/1/reviews", json=review()).text
    api.delete(f"pulls/1/reviews/{pending['id']}")
    posted = api.post("pulls/1/reviews", json=review({"line": 5, "side": "LEFT"})).json()
    assert api.delete(f"pulls/1/reviews/{posted['id']}").status_code == 422
    api.put(f"pulls/1/reviews/{posted['id']}", json={"body": "Rewritten"})
    assert bodies(api.get("pulls/1/reviews")) == ["Rewritten"]


def test_a_push_moves_threads_or_outdates_them(api, ask, pull):
    api.post("pulls/1/reviews", json=review({"line": 5, "start_line": 3}, {"line": 30}))
    pull.push("next")
    threads = pull_data(ask(of_pull("reviewThreads(first: 5) { nodes { line isOutdated } }")))
    assert threads["reviewThreads"]["nodes"] == [
        {"line": 6, "isOutdated": False},
        {"line": None, "isOutdated": True},
    ]
    assert [comment["line"] for comment in api.get("pulls/1/comments").json()] == [6, None]


def test_limits_in_bytes_are_not_limits_in_characters(gh, api, pull):
    assert api.post("issues/1/comments", json={"body": "x" * 262_144}).status_code == 201
    assert api.post("issues/1/comments", json={"body": "é" * 131_073}).status_code == 422
    run = {"name": "demur", "head_sha": pull.head_sha, "conclusion": "neutral"}
    for summary, status in [("é" * 32_768, 422), ("é" * 32_767, 201)]:
        output = {"title": "Reduced", "summary": summary}
        assert api.post("check-runs", json=run | {"output": output}).status_code == status
    assert [(run.status, run.title) for run in gh.check_runs] == [("completed", "Reduced")]
    assert api.get("commits/feature/check-runs").json()["total_count"] == 1


def test_tokens_do_only_what_their_scopes_allow(gh, api, ask, pull):
    run, pat = {"name": "demur", "head_sha": pull.head_sha}, bearer(gh.pat)
    assert api.get("pulls/1", headers=bearer("wrong")).status_code == 401
    assert api.post("pulls/1/reviews", json=review(), headers=bearer(gh.fork_token)).is_error
    assert api.post("check-runs", json=run, headers=pat).status_code == 403
    assert api.post(f"statuses/{pull.head_sha}", json={"state": "error"}, headers=pat).is_success
    assert api.get(f"{gh.url}/user").status_code == 403
    assert api.get(f"{gh.url}/user", headers=pat).json()["login"] == "maintainer"
    gh.permissions["kim"] = "maintain"
    assert api.get("collaborators/kim/permission").json()["permission"] == "write"

    thread = pull.start_thread("kim", "Why?", "cart.py", 5)
    resolve = f'resolveReviewThread(input: {{threadId: "{thread.node_id}"}}) {{ thread {{ id }} }}'
    assert ask(f"mutation {{ {resolve} }}")["errors"][0]["type"] == "FORBIDDEN"
    assert not thread.is_resolved
    ask(f"mutation {{ {resolve} }}", gh.contents_write_token)
    assert thread.resolved_by == "github-actions[bot]"


def test_graphql_drops_the_bot_suffix_from_authors_only(ask, pull):
    pull.comment("github-actions[bot]", "Hold").edit("Tampered", by="kim")
    assert ask("{ viewer { login } }")["data"]["viewer"]["login"] == "github-actions[bot]"
    fields = "viewerDidAuthor editor { login } author { login ... on Bot { databaseId } }"
    reply = ask(of_pull(f"comments(last: 1) {{ nodes {{ {fields} }} }}"))
    (comment,) = pull_data(reply)["comments"]["nodes"]
    assert comment["author"] == {"login": "github-actions", "databaseId": 41898282}
    assert (comment["viewerDidAuthor"], comment["editor"]) == (True, {"login": "kim"})


def test_cursors_outlive_deletions_in_both_directions(ask, pull):
    def page(arguments):
        comments = pull_data(ask(of_pull(COMMENTS % arguments)))["comments"]
        return "".join(node["body"] for node in comments["nodes"]), comments["pageInfo"]

    comments = [pull.comment("kim", letter) for letter in "abcde"]
    (first, forward), (last, backward) = page("first: 2"), page("last: 2")
    comments[1].delete()
    assert (first, last, forward["hasNextPage"]) == ("ab", "de", True)
    assert page(f'first: 2, after: "{forward["endCursor"]}"')[0] == "cd"
    assert page(f'last: 2, before: "{backward["startCursor"]}"')[0] == "ac"


def test_one_failed_mutation_does_not_stop_its_neighbours(gh, ask, pull):
    comment = pull.comment("kim", "Old")
    hide = '%s: minimizeComment(input: {subjectId: "%s", classifier: OUTDATED}) { __typename }'
    reply = ask(f"mutation {{ {hide % ('a', 'IC_gone')} {hide % ('b', comment.node_id)} }}")
    assert [(error["type"], error["path"]) for error in reply["errors"]] == [("NOT_FOUND", ["a"])]
    assert (comment.minimized, gh.requests[-1].is_write) == ("outdated", True)


@pytest.mark.parametrize(
    "fields",
    ["comments { nodes { id } }", COMMENTS % "first: 101", "headSha", "totalCommentsCount"],
)
def test_an_invalid_or_unserved_query_is_an_error_and_a_violation(gh, ask, fields):
    assert ask(of_pull(fields))["errors"][0]["message"] in gh.violations.pop()


def test_departures_from_the_description_are_violations(gh, api, monkeypatch):
    assert api.post("issues/1/comments", json={"body": 1}).status_code == 422
    assert api.post("pulls/1/reviews", json=review({"subject_type": "file"})).status_code == 422
    assert api.get("deployments").status_code == 404
    monkeypatch.setattr(Shapes, "label", lambda self, name: {"name": name})
    api.get("labels")
    for expected in ('"string"', "'subject_type'", "no such operation", '"color" is a required'):
        assert expected in "".join(gh.violations)
    gh.violations.clear()


def test_violations_are_raised_on_exit(repo):
    with pytest.raises(AssertionError, match="/zen"), GitHubServer(repo.path) as gh:
        httpx.get(f"{gh.url}/zen", headers=bearer(gh.pat))


def test_a_failed_write_may_have_taken_effect(gh, api, pull):
    gh.fail("POST", "/comments$", containing="lost")
    gh.fail("POST", "/comments$", status=None, after_effect=True)
    assert api.post("issues/1/comments", json={"body": "lost"}).status_code == 502
    with pytest.raises(httpx.RemoteProtocolError):
        api.post("issues/1/comments", json={"body": "kept"})
    assert bodies(api.get("issues/1/comments")) == ["kept"]


def test_lagging_listings_show_the_past(gh, api, pull):
    old = pull.comment("kim", "old")
    gh.lag = 1
    old.edit("edited")
    pull.comment("kim", "new")
    assert [bodies(api.get("issues/1/comments")) for _ in "12"] == [["old"], ["edited", "new"]]


def test_labels_are_added_or_replaced_in_either_form(api, pull):
    api.post("issues/1/labels", json={"labels": ["urgent"]})
    assert pull.labels == ["bug", "urgent"]
    api.put("issues/1/labels", json=["done"])
    assert pull.labels == ["done"]


def test_rate_limits_say_when_to_return(gh, api):
    gh.rate_limit(status=429, retry_after=7)
    assert api.get("pulls/1").headers["retry-after"] == "7"
    gh.limits.requests_per_hour = 1
    assert [api.get("pulls/1").status_code for _ in "12"] == [200, 403]
    gh.clock.advance(hours=1)
    assert api.get("pulls/1").status_code == 200


def test_since_means_last_updated(gh, api, pull):
    gh.clock.set("2026-11-30T12:00:00Z")
    edited, _ = pull.comment("kim", "November"), pull.comment("kim", "untouched")
    gh.clock.advance(days=2)
    pull.comment("kim", "December")
    gh.clock.advance(days=1)
    edited.edit("edited")
    listing = api.get("issues/comments?since=2026-12-01T00:00:00Z&sort=updated&direction=desc")
    assert bodies(listing) == ["edited", "December"]


def test_a_blocked_request_does_not_hold_up_others(gh, api):
    arrived, release = threading.Event(), threading.Event()
    gh.before_request = lambda r: r.method == "POST" and (arrived.set(), release.wait(10))
    poster = threading.Thread(target=lambda: api.post("issues/1/comments", json={"body": "late"}))
    poster.start()
    arrived.wait(10)
    assert bodies(api.get("issues/1/comments")) == []
    release.set()
    poster.join()
    assert bodies(api.get("issues/1/comments")) == ["late"]


@pytest.mark.parametrize(
    ("event", "subject", "read_only"),
    [
        ("pull_request", "pull_request", True),
        ("pull_request_target", "pull_request", False),
        ("issue_comment", "issue", False),
        ("pull_request_review_comment", "comment", True),
        ("merge_group", "merge_group", False),
    ],
)
def test_events_of_a_fork_carry_their_subject_and_token(gh, tmp_path, event, subject, read_only):
    pull = gh.open_pull("main", "feature", fork=True)
    inline = pull.start_thread("kim", "Why?", "cart.py", 5).comments[0]
    comment = {"issue_comment": "/demur", "pull_request_review_comment": inline}.get(event)
    env = gh.action_env(pull, event, tmp=tmp_path, comment=comment, ghes=True)
    assert subject in json.loads(Path(env["GITHUB_EVENT_PATH"]).read_text())
    assert (env["INPUT_GITHUB_TOKEN"] == gh.fork_token) == read_only
    assert env["GITHUB_SHA"] != pull.head_sha
    url = f"{env['GITHUB_API_URL']}/repos/{env['GITHUB_REPOSITORY']}/pulls/1"
    assert httpx.get(url, headers=bearer(gh.fork_token)).json()["url"] == url
