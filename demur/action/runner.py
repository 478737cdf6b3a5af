"""The Actions runner: its event, its log, its outputs and its step summary."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demur.errors import BadInput
from demur.report.words import plain

MAX_SUMMARY_BYTES = 1_000_000  # the runner drops a summary over 1 MiB


@dataclass(frozen=True)
class Runner:
    environ: Mapping[str, str]

    def required(self, name: str) -> str:
        if value := self.environ.get(name, "").strip():
            return value
        raise BadInput(f"{name} is not set: outside GitHub Actions, use `demur review`")

    def event(self) -> dict[str, Any]:
        path = self.required("GITHUB_EVENT_PATH")
        try:
            return dict(json.loads(Path(path).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise BadInput(f"cannot read the event at {path}: {error}") from None

    def log(self, text: str) -> None:
        print(f"demur: {plain(text)}", flush=True)

    def annotate(self, level: str, *lines: str) -> None:
        print(f"::{level}::" + "%0A".join(plain(x).replace("%", "%25") for x in lines), flush=True)

    def summarise(self, markdown: str) -> None:
        self._append("GITHUB_STEP_SUMMARY", f"{markdown}\n")

    def output(self, **values: object) -> None:
        self._append(
            "GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in values.items())
        )

    def _append(self, variable: str, text: str) -> None:
        if path := self.environ.get(variable):
            with Path(path).open("a", encoding="utf-8") as file:
                file.write(text)
