"""Tokens as stems."""

import re
from collections.abc import Sequence

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from caue_ehr.text.remembered import Remembered
from caue_ehr.text.stems import stem_words

WORD = re.compile(r"[^\W\d_]")


def stems_of(tokens: Sequence[str]) -> list[str]:
    """Each token's stem, or "" for punctuation and for placeholders such as [NUM]."""
    return stem_words([token if WORD.search(token) and not token.startswith("[") else "" for token in tokens])


def content_stems(tokens: Sequence[str]) -> list[str]:
    """As `stems_of`, with "" for stop words too. They go before stemming, since "ins" has the stem of "in"."""
    return list(_content_stem.each(tokens))


@Remembered
def _content_stem(token: str) -> str:
    return "" if token in ENGLISH_STOP_WORDS else stems_of([token])[0]
