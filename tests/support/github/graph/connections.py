"""Cursor paging, and GitHub's limits on it."""

import base64
import json

import graphql

MAX_PAGE = 100
MAX_NODES = 500_000


class QueryError(Exception):
    """An error that GitHub gives to a well-formed query."""

    def __init__(self, kind, message):
        super().__init__(message)
        self.kind = kind


def connection(items, node, key=lambda item: [item.id], descending=False, **paging):
    """A page of `items`. A cursor holds a sort key, so it outlives deletions and additions."""
    if unserved := paging.keys() - {"first", "last", "after", "before"}:
        raise NotImplementedError(f"the tests' GitHub does not serve the arguments {unserved}")
    ordered = sorted(items, key=key, reverse=descending)

    def rank(cursor, *, inclusive):
        mark = _decode(cursor)
        keys = map(key, ordered)
        return sum(inclusive if one == mark else (one < mark) != descending for one in keys)

    start = rank(paging["after"], inclusive=True) if paging.get("after") else 0
    end = rank(paging["before"], inclusive=False) if paging.get("before") else len(ordered)
    if paging.get("first") is not None:
        end = min(end, start + paging["first"])
    if paging.get("last") is not None:
        start = max(start, end - paging["last"])
    edges = [{"cursor": _encode(key(item)), "node": node(item)} for item in ordered[start:end]]
    return {
        "totalCount": len(ordered),
        "edges": edges,
        "nodes": [edge["node"] for edge in edges],
        "pageInfo": {
            "hasPreviousPage": start > 0,
            "hasNextPage": end < len(ordered),
            "startCursor": edges[0]["cursor"] if edges else None,
            "endCursor": edges[-1]["cursor"] if edges else None,
        },
    }


def _encode(key):
    return base64.b64encode(b"cursor:" + json.dumps(key).encode()).decode()


def _decode(cursor):
    try:
        return json.loads(base64.b64decode(cursor).partition(b"cursor:")[2])
    except ValueError:
        message = f"`{cursor}` does not appear to be a valid cursor."
        raise QueryError("INVALID_CURSOR_ARGUMENTS", message) from None


def check_page_sizes(document, variables):
    """Errors for connections with missing or excessive page sizes, found before anything runs."""
    fragments, values, roots = {}, {}, []
    for definition in document.definitions:
        if isinstance(definition, graphql.FragmentDefinitionNode):
            fragments[definition.name.value] = definition
            continue
        roots.append(definition)
        for variable in definition.variable_definitions or ():
            if variable.default_value:
                default = graphql.value_from_ast_untyped(variable.default_value)
                values[variable.variable.name.value] = default
    values |= variables

    def fields(selections):
        for node in selections.selections if selections else ():
            if isinstance(node, graphql.FieldNode):
                yield node
            elif isinstance(node, graphql.FragmentSpreadNode):
                yield from fields(fragments[node.name.value].selection_set)
            else:
                yield from fields(node.selection_set)

    def count(node):
        children = list(fields(node.selection_set))
        below = sum(map(count, children))
        if any(child.name.value in ("nodes", "edges", "pageInfo") for child in children):
            return _page_size(node, values) * (1 + below)
        return below

    try:
        total = sum(count(field) for root in roots for field in fields(root.selection_set))
    except graphql.GraphQLError as error:
        return [error]
    if total > MAX_NODES:
        message = f"This query requests up to {total:,} possible nodes, over {MAX_NODES:,}."
        return [_error("MAX_NODE_LIMIT_EXCEEDED", message)]
    return []


def _page_size(field, values):
    name = field.name.value
    given = (
        graphql.value_from_ast_untyped(argument.value, values)
        for argument in field.arguments or ()
        if argument.name.value in ("first", "last")
    )
    sizes = [size for size in given if isinstance(size, int)]
    if len(sizes) != 1:
        message = f"You must provide a `first` or `last` value to paginate the `{name}` connection."
        raise _error("MISSING_PAGINATION_BOUNDARIES", message)
    if not 0 <= sizes[0] <= MAX_PAGE:
        message = f"Requesting {sizes[0]} records on the `{name}` connection exceeds the limit."
        raise _error("EXCESSIVE_PAGINATION", message)
    return sizes[0]


def _error(kind, message):
    return graphql.GraphQLError(message, extensions={"type": kind})
