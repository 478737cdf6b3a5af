"""The REST API. Importing a module of handlers registers its routes."""

from . import checks, code, comments, pulls, reviews
from .routing import ROUTES, match

__all__ = ["ROUTES", "checks", "code", "comments", "match", "pulls", "reviews"]
