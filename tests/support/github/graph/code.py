"""Git objects as GraphQL shows them."""

import posixpath

from ..settings import stamp

BINARY_PROBE_BYTES = 8000  # git's own test: a NUL this near the start


def lookup(gh, expression):
    """The id that `REF`, `REF:PATH` or an object id names, or None."""
    ref, colon, path = expression.partition(":")
    commit = gh.resolve(ref)
    if not colon:
        return commit or ref
    entry = commit and gh.store.entry(commit, path)
    return entry and entry.sha


def git_object(gh, sha, path=""):
    found = sha and gh.store.find(sha)
    if not found:
        return None
    fields = {"blob": _blob, "tree": _tree, "commit": _commit}[found.type](gh, found.sha, path)
    return fields | {
        "__typename": found.type.title(),
        "id": f"{found.type[0].upper()}_kwDO{found.sha}",
        "oid": found.sha,
        "abbreviatedOid": found.sha[:7],
    }


def _blob(gh, sha, path):
    data, limit = gh.store.read(sha), gh.limits.graphql_blob_bytes
    binary = b"\0" in data[:BINARY_PROBE_BYTES]
    return {
        "byteSize": len(data),
        "isBinary": binary,
        "isTruncated": not binary and len(data) > limit,
        "text": lambda: None if binary else data[:limit].decode(errors="replace"),
    }


def _tree(gh, sha, path):
    entries = gh.store.tree(sha).values()
    return {"entries": lambda: [_entry(gh, one, posixpath.join(path, one.name)) for one in entries]}


def _entry(gh, entry, path):
    return {
        "name": entry.name,
        "path": path,
        "extension": posixpath.splitext(entry.name)[1],
        "mode": int(entry.mode, 8),
        "type": entry.type,
        "oid": entry.sha,
        "size": lambda: gh.store.size(entry.sha) if entry.type == "blob" else 0,
        "object": lambda: git_object(gh, entry.sha, path),
    }


def _commit(gh, sha, path):
    commit = gh.store.commit(sha)

    def file(path):
        entry = gh.store.entry(sha, path)
        return entry and _entry(gh, entry, entry.path)

    return {
        "url": f"{gh.html_url}/commit/{sha}",
        "message": commit.message,
        "messageHeadline": commit.message.partition("\n")[0],
        "authoredDate": stamp(commit.people["author"][2]),
        "committedDate": stamp(commit.people["committer"][2]),
        "tree": lambda: git_object(gh, commit.tree),
        "file": file,
    }
