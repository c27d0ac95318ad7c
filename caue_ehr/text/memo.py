"""Results by word, for work that a corpus asks for millions of times."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

MOST_WORDS = 500_000


class Memo(dict[str, T]):
    """Forgets all when it is full, so that a look-up need not keep an order, as one in `lru_cache` does."""

    def __init__(self, function: Callable[[str], T]) -> None:
        self._function = function

    def __missing__(self, word: str) -> T:
        if len(self) >= MOST_WORDS:
            self.clear()
        self[word] = result = self._function(word)
        return result

    def of_each(self, words: Iterable[str]) -> list[T]:
        return list(map(self.__getitem__, words))
