"""What a file is for, judged by its path."""

import re
from functools import lru_cache
from typing import Literal

from demur.changes.limits import MAX_FILES

Role = Literal["source", "test", "docs", "ci", "migration", "dependencies", "config", "data"]

SENSITIVE_ROLES = {"ci": "CI workflow", "migration": "migration", "dependencies": "dependency list"}

CODE_SUFFIXES = frozenset(
    re.findall(
        r"\w+",
        """asm astro bash bat c cc cjs clj cmake cmd cpp cs cts cu cxx dart erl ex exs fs go gradle
        groovy h hh hpp hs java jl js jsx kt kts lua m mjs ml mm mts nim nix php pl pm ps1 py pyi
        pyx r rb rs scala sh sol sql svelte swift tf ts tsx vb vue zig zsh""",
    )
)

# The first match decides.
_PATTERNS: dict[Role, str] = {
    "ci": r"^/\.github/(workflows|actions)/|^/\.(circleci|buildkite|ci)/"
    r"|/(action|\.gitlab-ci|\.travis|azure-pipelines|bitbucket-pipelines)\.ya?ml$|/jenkinsfile$",
    "test": r"^/t/|/(tests?|__tests__|__mocks__|__snapshots__|spec|e2e|test[-_]?data|testsuite"
    r"|fixtures?|test[ _-]?cases|(unit|integration)[-_]?tests?|benches)/|[._-]tests/"
    r"|/(test_[^/]*|conftest\.py|tests?\.\w+)$|[._-](tests?|spec|unittest)\.\w+$|\.snap$"
    r"|(?-i:[a-z0-9](Tests?|IT)\.\w+$)",
    "dependencies": r"/(package\.json|pyproject\.toml|setup\.(py|cfg)|pipfile|cargo\.toml|go\.mod"
    r"|(requirements|constraints)[\w.-]{0,40}\.(txt|in)|requirements/[\w.-]+\.txt|gemfile|pom\.xml"
    r"|build\.gradle(\.kts)?|composer\.json|mix\.exs|pubspec\.yaml)$|\.(csproj|gemspec)$",
    "docs": r"(?<!/cmakelists)\.(md|mdx|rst|txt|adoc|[1-9])$|^/(docs?|documentation|examples?)/"
    r"|/(readme|license|copying|notice|authors|changelog|changes|release-notes)$",
    "migration": r"/(migrations?|db/migrate|alembic/versions)/",
    "config": r"\.(ya?ml|toml|json[c5]?|ini|cfg|conf|xml|properties)$|/\.[\w-]+$",
    "data": r"\.(csv|tsv|jsonl|svg|pot?|xlf|golden|out|log)$",
}
_ROLES = {name: re.compile(pattern, re.IGNORECASE) for name, pattern in _PATTERNS.items()}


@lru_cache(maxsize=MAX_FILES)
def role(path: str) -> Role:
    rooted = f"/{path}"
    return next((name for name, pattern in _ROLES.items() if pattern.search(rooted)), "source")


def is_source_code(path: str) -> bool:
    return suffix(path) in CODE_SUFFIXES and role(path) == "source"


def suffix(path: str) -> str:
    _, dot, ending = path.rpartition("/")[2].rpartition(".")
    return ending.lower() if dot else ""
