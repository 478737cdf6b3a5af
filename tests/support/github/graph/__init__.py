"""The GraphQL API, executed against GitHub's published schema."""

from .engine import execute, schema

__all__ = ["execute", "schema"]
