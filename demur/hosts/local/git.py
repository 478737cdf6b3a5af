"""The local repository, through git."""

import subprocess
from collections.abc import Mapping, Sequence
from io import BytesIO

from demur.errors import BadInput, HostError
from demur.hosts.commit import REGULAR_MODES, Commit

USUAL_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
# Whatever the user's git config says, and with no program that the repository names.
_DIFF = (
    "-c", "diff.suppressBlankEmpty=false", "diff", "--no-color", "--no-ext-diff", "--no-textconv",
    "--no-relative", "--find-renames", "--unified=3", "--diff-algorithm=myers", "--submodule=short",
    "--src-prefix=a/", "--dst-prefix=b/",
)  # fmt: skip


def git(*arguments: str, stdin: bytes = b"") -> bytes:
    try:
        done = subprocess.run(["git", *arguments], input=stdin, capture_output=True)
    except FileNotFoundError:
        raise HostError("git is not installed: install it, or pass --diff or --pr") from None
    if done.returncode:
        raise HostError(f"git: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def git_text(*arguments: str, stdin: bytes = b"") -> str:
    return git(*arguments, stdin=stdin).decode(errors="replace").strip()


def resolve_base(base: str | None) -> str:
    names = [base] if base else USUAL_BASES
    asked = "".join(f"{name}^{{commit}}\n" for name in names).encode(errors="surrogateescape")
    for answer in git_text("cat-file", "--batch-check", stdin=asked).splitlines():
        if answer.split()[1:2] == ["commit"]:
            return answer.split()[0]
    raise BadInput(f"there is no commit called {' or '.join(names)}: name the base with --base REF")


def branch_diff(base: str, head: str) -> bytes:
    return git(*_DIFF, f"{base}...{head}", "--")


class GitCommit(Commit):
    def __init__(self, sha: str) -> None:
        super().__init__()
        self._sha = sha

    async def _list(self) -> Mapping[str, int]:
        listing = git("ls-tree", "-rlz", "--full-tree", self._sha).decode(errors="replace")
        rows = (row.partition("\t") for row in listing.split("\0"))
        return {
            path: int(size)
            for facts, _, path in rows
            if facts.startswith(REGULAR_MODES) and (size := facts.rpartition(" ")[2]).isdigit()
        }

    async def _fetch(self, paths: Sequence[str]) -> Mapping[str, bytes]:
        askable = [path for path in paths if "\n" not in path]
        asked = "".join(f"{self._sha}:{path}\n" for path in askable).encode()
        answers = BytesIO(git("cat-file", "--batch", stdin=asked))
        blobs: dict[str, bytes] = {}
        for path in askable:
            *facts, size = answers.readline().split()
            if size.isdigit():
                content = answers.read(int(size) + 1)[:-1]
                blobs |= {path: content} if facts[1] == b"blob" else {}
        return blobs
