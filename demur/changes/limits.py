"""How much of a change demur reads. What lies past a limit is named, never dropped in silence."""

from dataclasses import dataclass

MAX_FILES = 5_000  # GitHub itself lists at most 3,000
MAX_FILE_BYTES = 2_000_000
MAX_FILE_LINES = 50_000
MAX_DIFF_BYTES = 30_000_000
MAX_DIFF_LINES = 600_000  # a line costs memory however short it is
MAX_LINE_CHARS = 10_000


@dataclass
class Allowance:
    """What is left of the limits on a whole diff."""

    size: int = MAX_DIFF_BYTES
    lines: int = MAX_DIFF_LINES

    def take(self, size: int, lines: int) -> str:
        """Count one file's diff against the limits, or return why it cannot be read."""
        if size > MAX_FILE_BYTES or lines > MAX_FILE_LINES:
            return f"file's diff is over {MAX_FILE_BYTES:,} bytes or {MAX_FILE_LINES:,} lines"
        if size > self.size or lines > self.lines:
            return f"whole diff is over {MAX_DIFF_BYTES:,} bytes or {MAX_DIFF_LINES:,} lines"
        self.size -= size
        self.lines -= lines
        return ""
