"""Others' text, made safe to write: in a comment or a log it stays text."""

import html
import re

_UNSEEN = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_CODE_SPAN = re.compile(r"(?<!`)`([^`]{1,300})`(?!`)")
_MARKUP = re.compile(r"[\\*\[\]|~]|(?<![^\W_])_|_(?![^\W_])|\$(?!\d)")
_BLOCK_START = re.compile(r"^(\d+(?=[.)])|(?=[-+#=]))")
# GitHub links mentions, issues and addresses after it has undone escapes, so these are broken.
_AUTOLINK = re.compile(r"@|#(?=\d)|:(?=//)|www(?=\.)|GH(?=-\d)", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "\u200b"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def plain(text: str) -> str:
    """One line that neither a terminal nor the Actions runner will act on."""
    return loggable(re.sub(r"^:(?=:)", ": ", _one_line(text)))


def loggable(text: str) -> str:
    """The Actions runner obeys "##[" anywhere in a line, even in Markdown that is only printed."""
    return text.replace("##[", "## [")


def prose(text: str) -> str:
    """One line of Markdown that shows as the text it is. Code spans are kept."""
    parts = _CODE_SPAN.split(_one_line(text))
    shown = "".join(code(part) if index % 2 else _escaped(part) for index, part in enumerate(parts))
    return _BLOCK_START.sub(r"\1\\", shown)


def code(text: str) -> str:
    line = _one_line(text) or " "
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def fenced(text: str, language: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def is_visible(text: str) -> bool:
    return not _UNSEEN.search(text)


def _one_line(text: str) -> str:
    return _UNSEEN.sub(lambda found: f"\\u{ord(found[0]):04x}", " ".join(text.split()))


def _escaped(text: str) -> str:
    text = _AUTOLINK.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", _MARKUP.sub(r"\\\g<0>", text))
    return html.escape(text, quote=False).replace("`", "&#96;")


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
