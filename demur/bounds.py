"""How many tokens a request can use at most, and how many it is likely to."""

import json
import unicodedata

from demur.calls import Prompt
from demur.config import Model

# Chat templates, and the instructions that providers add for structured output.
HIDDEN_INPUT_TOKENS = 2048


def schema_instruction(prompt: Prompt) -> str:
    """The schema in words, for a server that does not take it as a parameter."""
    schema = json.dumps(dict(prompt.schema), ensure_ascii=False)
    return f"Answer with one JSON object, and nothing else, that fits this JSON Schema:\n{schema}"


def input_bound(prompt: Prompt) -> int:
    """No tokenizer makes more than one token of a byte, but some expand text by NFKC first."""
    parts = prompt.system, prompt.context, prompt.task, prompt.schema_name
    return HIDDEN_INPUT_TOKENS + sum(
        max(len(_utf8(text)), len(_utf8(unicodedata.normalize("NFKC", text))))
        for text in (*parts, schema_instruction(prompt))
    )


def output_bound(model: Model) -> int:
    """`output_limit` is stated for a model whose reasoning the request's ceiling does not stop."""
    return max(model.max_tokens, model.output_limit or 0)


def expected_input(prompt: Prompt) -> int:
    parts = prompt.system, prompt.context, prompt.task, json.dumps(dict(prompt.schema))
    return round(sum(len(_utf8(text)) for text in parts) / 3.7)


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
