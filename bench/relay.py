"""Requests as files, so that any model can answer them: NAME.request.md, then NAME.answer.txt."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import httpx

from bench.meter import TRIAGE_MODEL
from bench.script import Script, kind_of
from tests.support.provider_wire import Request

# These would make the same request differ from run to run.
STEADIED = {
    re.compile(r"^Today's Date: \d{4}-\d\d-\d\d\n", re.MULTILINE): "",
    re.compile(r"http://127\.0\.0\.1:\d+(?:/api/v3)?(?=/acme/)"): "https://github.example",
}
# The kinds of request whose answers shape a later one. Triage adds dives, but changes none.
SHAPED_BY = {
    "verify": {"triage", "dive"},
    "describe whole": {"describe"},
    "review": {"describe", "describe whole"},
}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def request_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.request.md"


def answer_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.answer.txt"


def read_answer(folder: Path, name: str) -> str:
    """Empty until it is answered."""
    path = answer_path(folder, name)
    return path.read_text(encoding="utf-8").strip() if path.exists() else ""


class Relay:
    """Answers from files. An unanswered request gets an empty stand-in, so that the tool goes on to
    those that do not depend on it; a run with anything `pending` is never scored.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.used: dict[str, str] = {}  # the answer's digest, by the request's name
        self.pending: dict[str, dict[str, Any]] = {}

    def __call__(self, request: Request) -> str:
        kind, messages = kind_of(request), list(map(_plain, request.body["messages"]))
        waiting = {each["kind"] for each in list(self.pending.values())}
        if waiting & SHAPED_BY.get(kind, set()):
            return Script()(request)
        text = _as_text(messages, request.schema)
        name = digest(text)
        if answer := read_answer(self._folder, name):
            self.used[name] = digest(answer)
            return answer
        request_path(self._folder, name).write_text(text, encoding="utf-8")
        self.pending[name] = {
            "kind": kind,
            "is_cheap": request.model == TRIAGE_MODEL,
            "body": {"messages": messages}
            | {key: request.body[key] for key in ("response_format",) if key in request.body},
        }
        return Script()(request)


def forward(client: httpx.Client, body: dict[str, Any], model: str) -> str:
    """Ask a Chat Completions endpoint."""
    reply = client.post("chat/completions", json=body | {"model": model})
    if reply.is_error:
        raise SystemExit(f"the endpoint answered {reply.status_code}: {reply.text[:500]}")
    return reply.json()["choices"][0]["message"]["content"] or "(no answer)"


def _plain(message: dict[str, Any]) -> dict[str, str]:
    content = message["content"]
    text = content if isinstance(content, str) else "\n\n".join(x["text"] for x in content)
    for pattern, steady in STEADIED.items():
        text = pattern.sub(steady, text)
    return {"role": message["role"], "content": text}


def _as_text(messages: list[dict[str, str]], schema: dict[str, Any] | None) -> str:
    parts = [f"======== {each['role']} message ========\n{each['content']}" for each in messages]
    if schema:
        parts.append(f"======== answer with JSON in this schema ========\n{json.dumps(schema)}")
    return "\n\n".join(parts) + "\n"
