"""English words, with how often each is used."""

from functools import cache

from spellchecker import SpellChecker


@cache
def english() -> SpellChecker:
    return SpellChecker()
