"""Tokens as stems."""

import re
from collections.abc import Sequence

from caue_ehr.text.stems import stem_words

WORD = re.compile(r"[^\W\d_]")


def stems_of(tokens: Sequence[str]) -> list[str]:
    """Each token's stem, or "" for punctuation and for placeholders such as [NUM]."""
    return stem_words([token if WORD.search(token) and not token.startswith("[") else "" for token in tokens])
