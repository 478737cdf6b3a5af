"""Planned failures and rate limits."""

import re
from dataclasses import dataclass

from .wire import Refusal, Reply


@dataclass(kw_only=True)
class Fault:
    method: str
    path_regex: str
    reply: Reply | None  # None hangs up
    after_effect: bool = False
    times: int | None = 1  # None: for ever
    skip: int = 0
    containing: str = ""
    fired: int = 0

    def strikes(self, request):
        if (
            self.fired == self.times
            or self.method not in ("*", request.method)
            or not re.search(self.path_regex, request.path)
            or self.containing.encode() not in request.body
        ):
            return False
        if self.skip:
            self.skip -= 1
            return False
        self.fired += 1
        return True


def secondary_limit(status, retry_after):
    message = "You have exceeded a secondary rate limit. Please wait before you try again."
    headers = {} if retry_after is None else {"retry-after": retry_after}
    return Refusal(status, message, headers=headers).reply


def primary_limit(reset, *, graphql, status=403):
    message = "API rate limit exceeded for installation."
    headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": reset}
    if graphql:
        return Reply({"errors": [{"type": "RATE_LIMITED", "message": message}]}, 200, headers)
    return Refusal(status, message, headers=headers).reply


class Allowance:
    """One token's requests within an hour."""

    def __init__(self):
        self.used = self.reset = 0

    def spend(self, now, limit):
        """Count a request, and return the headers that report the count."""
        if now >= self.reset:
            self.used, self.reset = 0, now + 3600
        self.used += 1
        return {
            "x-ratelimit-limit": limit,
            "x-ratelimit-remaining": max(limit - self.used, 0),
            "x-ratelimit-used": min(self.used, limit),
            "x-ratelimit-reset": self.reset,
        }
