"""demur.toml as frozen models."""

from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, ConfigDict

Stage = Literal["lint", "triage", "deep", "verify"]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Model(Table):
    provider: str
    name: str
    input_price: Decimal | None = None
    output_price: Decimal | None = None
    max_tokens: int = 8000
    output_limit: int | None = None
    reasoning_effort: str | None = None


class Models(Table):
    deep: Model | None = None
    triage: Model | None = None
    verify: Model | None = None


class ProviderSettings(Table):
    protocol: Literal["openai", "responses", "anthropic", "gemini"]
    base_url: str
    ceiling_parameter: Literal["max_tokens", "max_completion_tokens"] | None = None
    structured_output: Literal["json_schema", "json_object", "none"] = "json_schema"
    ceiling_bounds_reasoning: bool = True
    timeout_seconds: float = 600


class Budget(Table):
    per_pr_usd: Decimal | None = Decimal("5.00")
    per_run_usd: Decimal | None = None
    per_month_usd: Decimal | None = None
    per_month_tokens: int | None = None
    raise_up_to_usd: Decimal = Decimal(0)


class Limits(Table):
    deep_calls: int = 12
    comments: int = 10
    max_tokens: int = 8000
    max_input_bytes: int = 100_000
    context_bytes: int = 12_000
    concurrency: int = 4


class Review(Table):
    stages: tuple[Stage, ...] = ("lint", "triage", "deep", "verify")
    lenses: tuple[str, ...] = ("correctness", "security", "performance")
    block_on: Literal["blocker", "warning", "never"] = "blocker"
    min_coverage: Decimal = Decimal(0)
    paths: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    drafts: bool = False
    bots: bool = False
    skip_authors: tuple[str, ...] = ()
    skip_labels: tuple[str, ...] = ()
    only_labels: tuple[str, ...] = ()


class Lens(Table):
    instructions: str
    paths: tuple[str, ...] = ()


class Config(Table):
    models: Models = Models()
    providers: dict[str, ProviderSettings] = {}
    budget: Budget = Budget()
    limits: Limits = Limits()
    review: Review = Review()
    lenses: dict[str, Lens] = {}
    price_book: str | None = None
