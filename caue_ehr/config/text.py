"""How notes become tokens. A corpus and every model trained on it remember these."""

from dataclasses import dataclass
from typing import Literal

from caue_ehr.config.base import Settings


@dataclass(frozen=True)
class TextConfig(Settings):
    tokenizer: Literal["fast", "nltk"] = "fast"
    """`nltk` is the paper's; `fast` follows the same rules on whole batches."""
