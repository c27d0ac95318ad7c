"""The words of a note's times, doses and values."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Quantity:
    kind: Literal["time", "dose", "value"]
    start: int
    end: int
    text: str
