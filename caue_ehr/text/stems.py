"""Words without their endings."""

import re
import threading
from collections.abc import Sequence

import Stemmer

IRREGULAR_PLURALS = {
    "children": "child",
    "feet": "foot",
    "teeth": "tooth",
    "women": "woman",
    "men": "man",
    "emboli": "embolus",
    "thrombi": "thrombus",
    "calculi": "calculus",
    "nevi": "nevus",
    "bronchi": "bronchus",
    "diverticula": "diverticulum",
    "varices": "varix",
    "appendices": "appendix",
    "metastases": "metastasis",
    "testes": "testis",
    "phalanges": "phalanx",
    "viruses": "virus",
    "sinuses": "sinus",
    "headaches": "headache",
    "aches": "ache",
    "doses": "dose",
    "aids": "aids",
}
ENDINGS = [
    (re.compile(ending), singular)
    for ending, singular in (
        (r"(?<=..)ies$", "y"),
        (r"(?<=...)oses$", "osis"),
        (r"(?<=..)(ss|x|ch|sh)es$", r"\1"),
        (r"(?<=..[^siu])s$", ""),
        (r"(?<=...)ae$", "a"),
    )
]
BRITISH = re.compile(
    r"(?<=[a-z])a(?=emi|esth)|(?<=[hnkcmpsv])a(?=e[mdst].)|^o(?=e[ds])|(?<=...)o(?=edem)|(?<=[hnf])o(?=e[at])"
    r"|(?<=..[mvli]o)u(?=r)"
)

_stemmers = threading.local()  # A stemmer holds state while it works.


def stem_words(words: Sequence[str]) -> list[str]:
    """Snowball stems of lower-case words."""
    if not hasattr(_stemmers, "english"):
        _stemmers.english = Stemmer.Stemmer("english", 0)
    return list(_stemmers.english.stemWords(words))


def lemma(word: str) -> str:
    """The singular of a lower-case noun, in American spelling."""
    if "ae" in word or "oe" in word or "our" in word:
        word = BRITISH.sub("", word)
    if word in IRREGULAR_PLURALS:
        return IRREGULAR_PLURALS[word]
    if word.endswith(("s", "ae")):
        for ending, singular in ENDINGS:
            if ending.search(word):
                return ending.sub(singular, word)
    return word
