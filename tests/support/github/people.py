"""Accounts, and the tokens that act for them."""

from dataclasses import dataclass

from .wire import Refusal

ACTIONS_BOT = "github-actions[bot]"
KNOWN_IDS = {ACTIONS_BOT: 41898282, "dependabot[bot]": 49699333}


@dataclass(frozen=True)
class User:
    login: str
    id: int

    @property
    def is_bot(self):
        return self.login.endswith("[bot]")

    @property
    def kind(self):
        return "Bot" if self.is_bot else "User"

    @property
    def node_id(self):
        return f"{'BOT' if self.is_bot else 'U'}_kgDO{self.id}"


@dataclass
class Token:
    """An app's token if its user is a bot, else a personal access token."""

    user: User
    scopes: dict  # such as {"contents": "read", "pull_requests": "write"}

    def allows(self, scope, level):
        return self.scopes.get(scope) in (level, "write")

    def require(self, scope, level):
        if not self.allows(scope, level):
            raise self.refusal()

    def refusal(self):
        holder = "integration" if self.user.is_bot else "personal access token"
        return Refusal(403, f"Resource not accessible by {holder}")
