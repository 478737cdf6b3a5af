"""A line on the terminal that says what a slow command is doing."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from demur.report.words import plain


@contextmanager
def progress(first: str) -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console  # slow to import, and of no use in a pipe
    from rich.text import Text

    with Console(stderr=True).status(Text(plain(first))) as status:
        yield lambda doing: status.update(Text(plain(doing)))
