"""The repository and its git data: contents, trees, blobs, commits and comparisons."""

import base64
import posixpath
from collections import Counter
from urllib.parse import quote

from ..store import SYMLINK
from ..wire import Refusal, Reply, not_found
from .routing import route
from .shapes import FOUNDED

LANGUAGES = {
    ".c": "C",
    ".cpp": "C++",
    ".go": "Go",
    ".java": "Java",
    ".js": "JavaScript",
    ".py": "Python",
    ".rb": "Ruby",
    ".rs": "Rust",
    ".sh": "Shell",
    ".ts": "TypeScript",
}
LEGACY_PERMISSIONS = {"maintain": "write", "triage": "read"}


def raw(content, media="raw"):
    return Reply(content, headers={"Content-Type": f"application/vnd.github.{media}"})


def diff_reply(call, diff):
    limits = call.gh.limits
    for unit, count, limit in [
        ("files", len(diff.files), limits.diff_files),
        ("lines", diff.text.count(b"\n"), limits.diff_lines),
    ]:
        if count > limit:
            message = f"Sorry, the diff exceeded the maximum number of {unit} ({limit})"
            error = {"resource": "PullRequest", "field": "diff", "code": "too_large"}
            raise Refusal(406, message, [error])
    return raw(diff.text, "diff; charset=utf-8")


@route("GET", "/user", root="")
def viewer(call):
    if call.request.user.is_bot:
        raise call.request.token.refusal()
    return {
        **call.shapes.user(call.login),
        **dict.fromkeys(["bio", "blog", "company", "email", "hireable", "location", "name"]),
        **dict.fromkeys(["followers", "following", "public_gists", "public_repos"], 0),
        **dict.fromkeys(["created_at", "updated_at"], FOUNDED),
    }


@route("GET", "")
def repository(call):
    return call.shapes.repository()


@route("GET", "/collaborators/{username}/permission")
def permission(call, login):
    role = call.gh.role(login)
    return {
        "permission": LEGACY_PERMISSIONS.get(role, role),
        "role_name": role,
        "user": call.shapes.user(login) | {"role_name": role},
    }


@route("GET", "/branches/{branch}", "contents")
def branch(call, name):
    if not call.gh.is_branch(name):
        raise Refusal(404, "Branch not found")
    url = f"{call.shapes.repo}/branches/{quote(name)}"
    return {
        "name": name,
        "commit": call.shapes.commit(call.commit(name)),
        "protected": False,
        "protection": {"enabled": False},
        "protection_url": f"{url}/protection",
        "_links": {"self": url, "html": f"{call.gh.html_url}/tree/{quote(name)}"},
    }


@route("GET", "/languages")
def languages(call):
    store, sizes = call.gh.store, Counter()
    for entry in store.walk(store.commit(call.commit("HEAD")).tree):
        if language := LANGUAGES.get(posixpath.splitext(entry.path)[1]):
            sizes[language] += store.size(entry.sha)
    return dict(sizes.most_common())


@route("GET", "/contents/{path}", "contents")
def contents(call, path):
    store, ref = call.gh.store, call.query.get("ref", call.gh.default_branch)
    commit = call.commit(ref, Refusal(404, f"No commit found for the ref {ref}"))
    entry = store.entry(commit, path)
    if entry is None:
        raise not_found()
    if entry.type == "tree":
        children = list(store.tree(entry.sha).values())[: call.gh.limits.directory_entries]
        return [_content(call, one, posixpath.join(entry.path, one.path), ref) for one in children]
    if entry.type == "commit":
        source = {
            "type": "submodule",
            "submodule_git_url": f"{call.gh.url}/{quote(entry.name)}.git",
        }
        return _content(call, entry, entry.path, ref) | source
    if entry.mode == SYMLINK:
        target = store.read(entry.sha).decode(errors="replace")
        where = posixpath.normpath(posixpath.join(posixpath.dirname(entry.path), target))
        linked = None if where.startswith("/") else store.entry(commit, where)
        if linked is None or not linked.mode.startswith("100"):
            return _content(call, entry, entry.path, ref) | {"target": target}
        entry = linked
    data = _blob(call, entry.sha)
    if call.request.accepts(".raw"):
        return raw(data)
    if len(data) > call.gh.limits.contents_bytes:
        return _content(call, entry, entry.path, ref) | {"encoding": "none", "content": ""}
    return _content(call, entry, entry.path, ref) | _encoded(data)


def _content(call, entry, path, ref):
    location = f"{quote(ref)}/{quote(path)}"
    urls = {
        "self": f"{call.shapes.repo}/contents/{quote(path)}?ref={quote(ref)}",
        "git": f"{call.shapes.repo}/git/{entry.type}s/{entry.sha}",
        "html": f"{call.gh.html_url}/blob/{location}",
    }
    is_blob = entry.type == "blob"
    return {
        "type": {"040000": "dir", SYMLINK: "symlink"}.get(entry.mode, "file"),
        "name": entry.name,
        "path": path,
        "sha": entry.sha,
        "size": call.gh.store.size(entry.sha) if is_blob else 0,
        "url": urls["self"],
        "git_url": urls["git"],
        "html_url": urls["html"],
        "download_url": f"{call.gh.html_url}/raw/{location}" if is_blob else None,
        "_links": urls,
    }


def _encoded(data):
    return {"encoding": "base64", "content": base64.encodebytes(data).decode()}


def _blob(call, sha):
    found = call.gh.store.find(sha)
    if found is None or (found.type, found.sha) != ("blob", sha):
        raise not_found()
    return call.gh.store.read(sha)


@route("GET", "/git/blobs/{file_sha}", "contents")
def blob(call, sha):
    data = _blob(call, sha)
    if call.request.accepts(".raw"):
        return raw(data)
    url = f"{call.shapes.repo}/git/blobs/{sha}"
    return {"sha": sha, "node_id": f"B_kwDO{sha}", "url": url, "size": len(data)} | _encoded(data)


@route("GET", "/git/trees/{tree_sha}", "contents")
def tree(call, ref):
    store, limit = call.gh.store, call.gh.limits.tree_entries
    found = store.find(f"{call.gh.resolve(ref) or ref}^{{tree}}")
    if found is None:
        raise not_found()
    recursive = "recursive" in call.query  # any value turns it on, even "false"
    entries = store.walk(found.sha) if recursive else list(store.tree(found.sha).values())
    return {
        "sha": found.sha,
        "url": f"{call.shapes.repo}/git/trees/{found.sha}",
        "truncated": len(entries) > limit,
        "tree": [_tree_entry(call, entry) for entry in entries[:limit]],
    }


def _tree_entry(call, entry):
    shape = {"path": entry.path, "mode": entry.mode, "type": entry.type, "sha": entry.sha}
    if entry.type != "commit":
        shape["url"] = f"{call.shapes.repo}/git/{entry.type}s/{entry.sha}"
    if entry.type == "blob":
        shape["size"] = call.gh.store.size(entry.sha)
    return shape


@route("GET", "/commits/{ref}", "contents")
def commit(call, ref):
    sha = call.commit(ref, Refusal(422, f"No commit found for SHA: {ref}"))
    if call.request.accepts(".sha"):
        return raw(sha.encode(), "sha")
    store = call.gh.store
    diff = store.diff(next(iter(store.commit(sha).parents), None), sha)
    if call.request.accepts(".diff"):
        return diff_reply(call, diff)
    files = list(diff.files.values())[: call.gh.limits.pull_files]
    reply = call.page(files, lambda file: call.shapes.file(file, sha), default=300)
    stats = {"additions": diff.additions, "deletions": diff.deletions}
    stats["total"] = sum(stats.values())
    reply.body = call.shapes.commit(sha) | {"files": reply.body, "stats": stats}
    return reply


@route("GET", "/compare/{basehead}", "contents")
def compare(call, basehead):
    store, limits = call.gh.store, call.gh.limits
    names = basehead.split("...")
    if len(names) != 2:
        raise not_found()
    base, head = (call.commit(name.rpartition(":")[2]) for name in names)
    fork_point = store.merge_base(base, head)
    if fork_point is None:
        raise Refusal(404, f"No common ancestor between {names[0]} and {names[1]}.")
    diff = store.diff(fork_point, head)
    if call.request.accepts(".diff"):
        return diff_reply(call, diff)
    ahead, behind = store.between(base, head), store.between(head, base)
    paged = call.query.keys() & {"page", "per_page"}
    commits = ahead if paged else ahead[-limits.pull_commits :]
    reply = call.page(commits, call.shapes.commit, default=limits.pull_commits)
    html = f"{call.gh.html_url}/compare/{base}...{head}"
    reply.body = {
        "url": f"{call.shapes.repo}/compare/{base}...{head}",
        "html_url": html,
        "permalink_url": html,
        "diff_url": f"{html}.diff",
        "patch_url": f"{html}.patch",
        "base_commit": call.shapes.commit(base),
        "merge_base_commit": call.shapes.commit(fork_point),
        "status": [["identical", "behind"], ["ahead", "diverged"]][bool(ahead)][bool(behind)],
        "ahead_by": len(ahead),
        "behind_by": len(behind),
        "total_commits": len(ahead),
        "commits": reply.body,
    }
    if call.query.get("page", "1") == "1":
        files = list(diff.files.values())[: limits.compare_files]
        reply.body["files"] = [call.shapes.file(file, head) for file in files]
    return reply
