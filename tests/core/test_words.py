"""Others' text, put through GitHub's own Markdown parser."""

import re
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.report.words import code, fenced, plain, prose

PIECES = [
    *"`\\*_~[]()<>!#|$&-+=:@. \n\r\t\x1b\u202e\u2028a1",
    *["```", "<!--", "-->", "</details>", "<img src=x>", "![a](b)", "[^1]", "&lt;", "&#64;", "1."],
    *["@octocat", "a@b.example", "https://a.example", "www.a.example", "#12", "::error::", "##["],
]
hostile = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
seeded = settings(derandomize=True, max_examples=600, deadline=None)


class Rendered(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text, self.outside_code, self._in_code = [], "", "", False
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, _):
        self.tags.append(tag)
        self._in_code = tag == "code"

    def handle_endtag(self, _):
        self._in_code = False

    def handle_comment(self, _):
        self.tags.append("comment")

    def handle_data(self, data):
        self.text += data
        self.outside_code += " " if self._in_code else data


@seeded
@given(hostile, hostile)
def test_prose_makes_no_markup_and_pings_nobody(first, second):
    page = Rendered(f"{prose(first)} and {code(second)} and {prose(second)}\n\nend")

    assert set(page.tags) <= {"p", "code"}
    assert page.tags.count("p") == 2
    assert not re.search(r"@\w|#\d", page.outside_code)


@seeded
@given(hostile)
def test_prose_keeps_every_visible_character(text):
    def letters(text):
        return re.sub(r"[`\s\u200b]", "", text)

    expected = text.replace("\x1b", "\\u001b").replace("\u202e", "\\u202e")

    assert letters(Rendered(prose(text)).text) == letters(expected)


def test_ordinary_prose_is_left_readable():
    text = "deep dive (security) on src/big_file.rs: `a < b` costs $0.10"

    assert prose(text) == text


@seeded
@given(hostile)
def test_a_fence_cannot_be_closed_from_inside(text):
    assert Rendered(f"{fenced(text, 'suggestion')}\n\nend").tags == ["pre", "code", "p"]


@seeded
@given(hostile)
def test_plain_text_is_no_workflow_command_and_no_escape_sequence(text):
    line = plain(text)

    assert not re.search(r"^\s*::|##\[|[\x00-\x1f\u2028]", line)
