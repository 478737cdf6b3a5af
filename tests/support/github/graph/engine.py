"""Parses, validates and runs a query, and words the errors as GitHub does."""

import gzip
from functools import cache, lru_cache

import graphql

from ..conformance import PUBLISHED
from ..wire import Refusal
from .connections import QueryError, check_page_sizes
from .mutations import mutations
from .nodes import Nodes


@cache
def schema():
    text = gzip.decompress((PUBLISHED / "schema.graphql.gz").read_bytes()).decode()
    return graphql.build_schema(text, assume_valid=True, no_location=True)


@lru_cache(maxsize=256)
def _prepare(query):
    try:
        document = graphql.parse(query)
    except graphql.GraphQLError as error:
        return None, [error]
    errors = graphql.validate(schema(), document)
    for error in errors:
        if error.message.startswith("Cannot query field"):
            error.message += " (If GitHub has it, add its type to published/extract.py.)"
    return document, errors


def _resolve(source, info, **arguments):
    if info.field_name not in source:
        name = f"{info.parent_type.name}.{info.field_name}"
        raise NotImplementedError(f"the tests' GitHub does not serve {name}")
    value = source[info.field_name]
    return value(**arguments) if callable(value) else value


def execute(gh, request):
    """The reply's body, and what in the request was invalid or is not served."""
    body = request.json if isinstance(request.json, dict) else {}
    if not isinstance(body.get("query"), str):
        message = "A query attribute must be specified and must be a string."
        return {"errors": [{"message": message}]}, [message]
    data, variables = None, body.get("variables") or {}
    document, errors = _prepare(body["query"])
    errors = errors or check_page_sizes(document, variables)
    if not errors:
        nodes = Nodes(gh, request)
        result = graphql.execute_sync(
            schema(),
            document,
            root_value=nodes.root() | mutations(nodes),
            variable_values=variables,
            operation_name=body.get("operationName"),
            field_resolver=_resolve,
        )
        data, errors = result.data, result.errors or []
    reply = {} if data is None else {"data": data}
    if errors:
        reply["errors"] = [_worded(error) for error in errors]
    expected = (QueryError, Refusal)
    return reply, [e.message for e in errors if not isinstance(e.original_error, expected)]


def _worded(error):
    cause = error.original_error
    if isinstance(cause, Refusal):
        kind = "FORBIDDEN" if cause.reply.status == 403 else "UNPROCESSABLE"
        detail = cause.reply.body.get("errors", [error.message])[0]
        message = detail if isinstance(detail, str) else detail["message"]
        return error.formatted | {"type": kind, "message": message}
    kind = cause.kind if isinstance(cause, QueryError) else (error.extensions or {}).get("type")
    return error.formatted | ({"type": kind} if kind else {})
