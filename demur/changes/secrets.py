"""Find credentials in text, and hide them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from demur.changes.model import FileChange, Line

MASK = "[masked secret]"


class Secret(NamedTuple):
    line: Line
    kind: str
    certain: bool  # the format proves it, where otherwise only its place suggests it


class _Found(NamedTuple):
    start: int
    stop: int
    kind: str
    certain: bool


# Each pattern starts with a literal, which `re` finds many times faster than an alternation.
_TOKEN_FORMATS = (
    ("GitHub token", "gh", r"[pousr]_[A-Za-z0-9]{36,}"),
    ("GitHub token", "github_pat_", r"\w{50,}"),
    ("GitLab token", "glpat-", r"[\w-]{20,}"),
    ("AWS access key", "A", r"[KS]IA[A-Z0-9]{16}\b"),
    ("Google API key", "AIza", r"[\w-]{35,}"),
    ("Google OAuth secret", "GOCSPX-", r"[\w-]{28,}"),
    ("model provider key", "sk-", r"(?:(?:ant|proj|svcacct|admin|or)-[\w-]{32,}|[A-Za-z0-9]{32,})"),
    ("Stripe key", "sk_live_", r"[A-Za-z0-9]{20,}"),
    ("Stripe key", "rk_live_", r"[A-Za-z0-9]{20,}"),
    ("Slack token", "xox", r"[abeprs]-\d[A-Za-z0-9-]{20,}"),
    ("Slack webhook", "hooks.slack.com/services/", r"T\w+/B\w+/\w{20,}"),
    ("npm token", "npm_", r"[A-Za-z0-9]{36,}"),
    ("PyPI token", "pypi-", r"AgE[\w-]{50,}"),
    ("Hugging Face token", "hf_", r"[A-Za-z0-9]{34,}"),
    ("SendGrid key", "SG.", r"[\w-]{22}\.[\w-]{43,}"),
    ("JSON web token", "eyJ", r"(?<![_-]eyJ)[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{20,}"),
)
_TOKENS = [
    (kind, re.compile(rf"{re.escape(prefix)}(?<![A-Za-z0-9]{re.escape(prefix)}){rest}", re.ASCII))
    for kind, prefix, rest in _TOKEN_FORMATS
]
_URL_PASSWORD = re.compile(r"://[^\s/:@\"']{0,100}+:([^\s/@\"']{3,200}+)@[\w\[]")
_NAME_END = r"""(?:[_-]?(?:key|base|value)){0,2}["'\]]{0,2}"""
_ASSIGNS = r"(?::[ &]{0,2}\w{1,12}(?= =))?[ \t]{0,20}(?::=|=>|[=:])[ \t]{0,20}"
_QUOTED = r"""[bru]?["'`]([^\s"'`]{8,}+)(?:["'`]|$)"""
_BARE = r"([\w+/~!@%^*-]{10,300}+={0,2})"
# Where code seldom has anything but a literal.
_VALUE = re.compile(
    rf"""{_NAME_END}(?:{_ASSIGNS}(?:{_QUOTED}|{_BARE}(?=[ \t]*+(?:$|#)|[&"']|;\w))"""
    rf"|={_BARE}[ \t]|>{_BARE}</)",
    re.MULTILINE,
)
# Where it often has a name or an expression: the next argument, a default, the next word.
_NEARBY_VALUE = re.compile(
    rf"""{_NAME_END}(?:{_ASSIGNS}|(?:,|\)? (?:\|\||\?\?|or))\s{{0,40}}(?=["'`])|[ \t]{{1,20}})"""
    rf"""(?:{_QUOTED}|([\w+/~!@%^*.$-]{{12,300}}+={{0,2}})(?=[\s;,}})&"']|$))"""
)
_ANY_KEY = re.compile(r"key(?<=[_-]key)(?<!public.key)(?<!pub.key)(?<!cache.key)(?<!host.key)")
_NAMES = [
    re.compile(name)
    for name in (
        "secret",
        "token",
        "pass(?:word|wd|phrase|(?<![a-z]pass))",
        "pwd",
        "a(?:pi|ccess|ccount|uth)[_-]?key",
        "private[_-]?key",
        "signing[_-]?key",
        "encryption[_-]?key",
    )
]
_AUTHORIZATION = re.compile(r"b(?:earer ([\w+/=.~-]{20,})|asic ([\w+/]{16,}+=*)(?=[\"']))")
_PLACEHOLDER = re.compile(r"example|placeholder|changeme|dummy|your[_-]|xxxx|\*\*\*", re.IGNORECASE)
_TEMPLATE = re.compile(r"^[$%<\[]|[{}]|\$\(|://")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}")
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_SHORTEST_MEAN_RUN_OF_A_NAME = 3.5
_STRETCH = re.compile(r"[^_.:/-]{12}")
_KEY_EDGE = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_KEY_TEXT = re.compile(r"[A-Za-z0-9+/]{40}|\b(?:MI|b3Blb)[A-Za-z0-9+/]{18}")
_KEY_PART = re.compile(r"(?:\\n|(?<![A-Za-z0-9+/\\]))([A-Za-z0-9+/]{2,}+={0,2})")
_KEY_TAIL = re.compile(r"\W*+[A-Za-z0-9+/]++(?:\W|(?<=\\)[rn])*+")
_KEY_PREAMBLE = re.compile(r"(?:\W|(?<=\\)[rn])*+(?:$|Proc-Type:|DEK-Info:|Version:|Comment:)")
_ROW = re.compile(r".+")


def mask(text: str) -> str:
    """Replace each credential by MASK. Every line stays on its line."""
    pieces = []
    done = 0
    for found in sorted(_find(text)):
        if found.start >= done:
            pieces += [text[done : found.start], MASK]
        done = max(done, found.stop)
    return "".join([*pieces, text[done:]])


def mask_heading(heading: str) -> str:
    """Git may pick a line from the middle of a private key as a hunk's heading."""
    return "" if _KEY_TEXT.match(heading) else mask(heading)


def secrets_in(file: FileChange) -> Iterator[Secret]:
    """The secrets on the added lines of an unmasked file: at most one a line, and one a key."""
    for hunk in file.hunks:
        lines = [line for line in hunk.lines if line.sign != "-"]
        text = "\n".join(line.text for line in lines)
        by_row: dict[int, Secret] = {}
        row = position = 0
        for found in sorted(_find(text)):
            row += text.count("\n", position, found.start)
            position = found.start
            if lines[row].sign == "+" and (found.certain or row not in by_row):
                by_row[row] = Secret(lines[row], found.kind, found.certain)
        for row, secret in by_row.items():
            above = by_row.get(row - 1)
            if not (above and above.kind == secret.kind == "private key"):
                yield secret


def _find(text: str) -> Iterator[_Found]:
    for kind, pattern in _TOKENS:
        for match in pattern.finditer(text):
            if len(set(match[0][-16:])) > 4 and not _PLACEHOLDER.search(match[0]):
                yield _Found(*match.span(), kind, certain=kind != "JSON web token")
    for match in _URL_PASSWORD.finditer(text):
        if not _is_stand_in(match[1]) and match[1].lower() not in ("pass", "password", "secret"):
            yield _Found(*match.span(1), "password in a URL", certain=False)
    lowered = text.encode("ascii", "replace").decode().lower()  # keeps every offset
    names = [name.end() for pattern in _NAMES for name in pattern.finditer(lowered)]
    keys = [name.end() for name in _ANY_KEY.finditer(lowered)]
    for matches, is_secret in (
        ((_VALUE.match(lowered, end) for end in names), _looks_random),
        (_AUTHORIZATION.finditer(lowered), _looks_random),
        ((_NEARBY_VALUE.match(lowered, end) for end in names + keys), _looks_generated),
    ):
        for match in filter(None, matches):
            start, stop = match.span(match.lastindex or 0)
            if is_secret(text[start:stop]):
                yield _Found(start, stop, "password or token", certain=False)
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)


def _is_stand_in(value: str) -> bool:
    return bool(_PLACEHOLDER.search(value) or _TEMPLATE.search(value))


def _looks_random(value: str) -> bool:
    """Tell a generated value or a strong password from a name, a path or a phrase."""
    if _is_stand_in(value) or len(set(value)) < 7:
        return False
    in_words = sum(map(len, _WORD.findall(value))) / len(value)
    digits = len(re.findall(r"\d+", value))
    if digits and re.search(r"[!@#%^&*?]", value):
        return in_words > 0 or digits > 1
    if digits:
        return not value.isdigit() and (digits > 2 or in_words < 0.6)
    return len(value) >= 20 and value.isalpha() and in_words < 0.7


def _looks_generated(value: str) -> bool:
    """Stricter: a long stretch with no separator, and letter case or digits that keep changing."""
    runs = _RUN.findall(value)
    is_choppy = sum(map(len, runs)) < _SHORTEST_MEAN_RUN_OF_A_NAME * len(runs)
    return is_choppy and bool(_STRETCH.search(value)) and _looks_random(value)


def _private_keys(text: str) -> Iterator[_Found]:
    """A hunk may show only one end of a key, so read down from each BEGIN and up from each END."""
    edges = list(_KEY_EDGE.finditer(text))
    bounds = [0, *(offset for edge in edges for offset in edge.span()), len(text)]
    gaps = list(zip(bounds[::2], bounds[1::2], strict=True))
    for index, edge in enumerate(edges):
        begins = edge[1] == "BEGIN"
        start, stop = gaps[index + begins]
        rows = list(_ROW.finditer(text, start, stop))
        body: list[re.Match[str]] = []
        for row in rows if begins else reversed(rows):
            if _KEY_TEXT.search(row[0]) or _KEY_TAIL.fullmatch(row[0]):
                body += _KEY_PART.finditer(text, *row.span())
            elif not _KEY_PREAMBLE.match(row[0]):
                break
        if any(_KEY_TEXT.match(part[1]) for part in body):
            yield from (_Found(*part.span(1), "private key", certain=True) for part in body)
