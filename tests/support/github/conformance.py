"""Holds REST requests and replies to GitHub's published OpenAPI description."""

import gzip
import json
from functools import cache
from pathlib import Path

import jsonschema_rs

PUBLISHED = Path(__file__).parent / "published"


@cache
def description():
    return json.loads(gzip.decompress((PUBLISHED / "openapi.json.gz").read_bytes()))


@cache
def operation(method, template):
    return Operation(description()["operations"][f"{method} {template}"])


class Operation:
    def __init__(self, spec):
        self._spec = spec
        self._validators = {}

    def undeclared(self, request):
        """Names that GitHub would silently ignore, so most likely mistakes."""
        names = [name for name in request.query if name not in self._spec["query"]]
        names += _undeclared(request.json, self._spec["body"] or {})
        return [f"request has undeclared {name!r}" for name in names]

    def request_problems(self, request):
        problems = []
        for name, schema in self._spec["query"].items():
            if (value := request.query.get(name)) is not None:
                value = int(value) if schema["type"] == "integer" and value.isdigit() else value
                problems += self._check(f"query {name}", schema, value)
        if self._spec["body"]:
            body = {} if request.json is None else request.json
            problems += self._check("request", self._spec["body"], body)
        return problems

    def reply_problems(self, reply):
        replies, status = self._spec["replies"], str(reply.status)
        if status not in replies and reply.status < 400:
            return [f"status {status} is not described"]
        # The description leaves out many errors, such as 401 and 403 on most operations.
        schema = replies.get(status, {"$ref": "#/definitions/basic-error"})
        if schema is None or isinstance(reply.body, bytes):
            return []
        return self._check(f"reply {status}", schema, reply.body)

    def _check(self, label, schema, value):
        if label not in self._validators:
            whole = {"allOf": [schema], "definitions": description()["definitions"]}
            self._validators[label] = jsonschema_rs.Draft4Validator(whole, validate_formats=True)
        return [
            f"{label} at /{'/'.join(map(str, error.instance_path))}: {error.message[-300:]}"
            for error in self._validators[label].iter_errors(value)
        ]


def _undeclared(value, schema):
    if isinstance(value, list):
        return [name for item in value for name in _undeclared(item, schema.get("items", {}))]
    names = []
    if isinstance(value, dict) and (declared := schema.get("properties")):
        for name, item in value.items():
            names += _undeclared(item, declared[name]) if name in declared else [name]
    return names
