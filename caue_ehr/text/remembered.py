"""Does the work on a word once, however many batches hold it."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

REMEMBERED_WORDS = 500_000

T = TypeVar("T")


class Remembered(dict[str, T]):
    """A function's result for each word. A look-up is quicker than `lru_cache`'s, which also keeps an order."""

    def __init__(self, function: Callable[[str], T]) -> None:
        self._function = function

    def __missing__(self, word: str) -> T:
        if len(self) >= REMEMBERED_WORDS:
            self.clear()
        self[word] = result = self._function(word)
        return result

    def __reduce__(self) -> tuple[type["Remembered[T]"], tuple[Callable[[str], T]]]:
        """A copy is empty, since the words come from notes."""
        return type(self), (self._function,)

    def each(self, words: Iterable[str]) -> Iterator[T]:
        return map(self.__getitem__, words)
