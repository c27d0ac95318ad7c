"""Tokens as in the CAUE paper: NLTK's, in lower case, with [NUM] and [DATE] and without repeated punctuation."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.config.text import TextConfig
from caue_ehr.text.identifiers import DATE_MARK, mark_dates
from caue_ehr.text.pieces import DIGIT, Flags, Ints, Pieces, earliest, following, previous
from caue_ehr.text.remembered import Remembered
from caue_ehr.text.sentences import CLOSERS, sentence_starts

NUMBER = "[NUM]"
DATE = "[DATE]"
ALONE = ';@#$%&?!*()[]{}<>"`«»“”\u2018’„\u2012–—―' + DATE_MARK
CLITICS = "s m d ll re ve"

_MONTH = "(?:0?[1-9]|1[0-2])"
_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_DATE = re.compile(
    rf"\d{{4}}([-/.]){_MONTH}\1{_DAY}|{_DAY}([-/]){_DAY}\2(?:\d\d){{1,2}}|{_DAY}\.{_DAY}\.\d{{4}}|{_MONTH}/(?:19|20)\d\d"
    rf"|{_DAY}-(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)-(?:\d\d){{1,2}}"
)
_ONLY_NUMBER = re.compile(r"[-+~=.]?\d[\d.,:/-]*+")
_NUMBER = re.compile(r"(?<!\w)(?<![^\W\d]-)\d++(?:[.,:/-]\d++)*+")  # Not the digits of b12 or il-2.
_REPEATED = re.compile(r"([\W_])\1++")


def tokenize(text: str, config: TextConfig | None = None) -> list[str]:
    pieces = Pieces([mark_dates(text)])
    tokens, _ = sentence_tokens(pieces, sentence_starts(pieces), config or TextConfig())
    return list(tokens.to_pylist())


def sentence_tokens(pieces: Pieces, sentences: Ints, config: TextConfig) -> tuple[pa.Array, Ints]:
    """All cleaned tokens in order, and how many each sentence has. Every sentence has at least one."""
    distinct, sentence_ids = (_fast_tokens if config.tokenizer == "fast" else _nltk_tokens)(pieces, sentences)
    forms = distinct.dictionary
    is_odd = pc.invert(pc.ascii_is_alpha(forms))  # A plain word needs only its lower case.
    odd = pa.array(_clean.each(forms.filter(is_odd).to_pylist()), pa.string())
    cleaned = pc.replace_with_mask(pc.ascii_lower(forms), is_odd, odd).dictionary_encode()
    ids = cleaned.indices.to_numpy().take(distinct.indices.to_numpy())
    marks = np.asarray(pc.match_substring_regex(cleaned.dictionary, r"^[^\pL\pN]$"))
    repeats = 1 + np.flatnonzero(ids[1:] == ids[:-1])
    repeats = repeats[marks[ids[repeats]] & (sentence_ids[repeats] == sentence_ids[repeats - 1])]
    lengths = np.bincount(sentence_ids) - np.bincount(sentence_ids[repeats], minlength=len(sentences))
    return cleaned.dictionary.take(np.delete(ids, repeats)), lengths


@Remembered
def _clean(token: str) -> str:
    token = token.lower()
    if token.isalpha():
        return token
    if token == DATE_MARK or _DATE.fullmatch(token):
        return DATE
    if _ONLY_NUMBER.fullmatch(token):
        return NUMBER
    if token in ("``", "''"):  # NLTK's spelling of quotation marks
        return '"'
    return _NUMBER.sub(NUMBER, _REPEATED.sub(r"\1", token))


def _fast_tokens(pieces: Pieces, sentences: Ints) -> tuple[pa.DictionaryArray, Ints]:
    """Joins attached pieces again, except where NLTK would part them."""
    attached = pieces.attached
    period, hyphen, apostrophe = pieces.marks("."), pieces.marks("-"), pieces.marks("'")
    alone = pieces.marks(ALONE) | _doubled(period, attached) | _doubled(hyphen, attached)
    alone |= pieces.marks(",:") & ~following(attached & (pieces.initial_kinds == DIGIT))
    alone |= _sentence_final(pieces, sentences, period)
    last_of_token = ~following(attached & ~alone)
    clitic = apostrophe & following(attached & pieces.among(CLITICS) & last_of_token)
    alone |= apostrophe & ~clitic & (last_of_token | ~attached | previous(alone))
    opens = ~attached | alone | previous(alone) | clitic
    negation = apostrophe & ~opens & following(attached & pieces.among("t") & last_of_token)
    at = np.flatnonzero(negation)
    negation[at] = (pieces.codes[pieces.starts[at] - 1] | 32 == ord("n")) & (pieces.lengths[at - 1] > 1)
    firsts = np.flatnonzero(opens | negation)
    ids, stops = pieces.form_ids.take(firsts), np.append(firsts[1:], len(pieces))[: len(firsts)]
    gains, loses = negation.take(firsts), np.append(negation, False).take(stops)  # The n of n't changes its word.
    rows = np.flatnonzero((stops - firsts > 1) | gains | loses)  # Most tokens are one piece, and have its form.
    starts, ends = pieces.starts[firsts[rows]] - gains[rows], pieces.ends[stops[rows] - 1] - loses[rows]
    others = pieces.slices(starts, ends).dictionary_encode()
    ids[rows] = len(pieces.forms) + others.indices.to_numpy()
    counts = np.diff(np.searchsorted(firsts, sentences), append=len(firsts))
    coded = pa.DictionaryArray.from_arrays(ids, pa.concat_arrays([pieces.forms, others.dictionary]), safe=False)
    return coded, np.repeat(np.arange(len(sentences)), counts)


def _doubled(mark: Flags, attached: Flags) -> Flags:
    second = mark & attached & previous(mark)
    return second | following(second)


def _sentence_final(pieces: Pieces, sentences: Ints, period: Flags) -> Flags:
    periods = np.flatnonzero(period)
    closers = pieces.marks(CLOSERS).copy()
    closers[sentences] = False
    final = np.zeros(len(pieces), bool)
    next_word = earliest(np.flatnonzero(~closers), periods + 1, len(pieces))
    final[periods] = next_word == earliest(sentences, periods + 1, len(pieces))
    return final


def _nltk_tokens(pieces: Pieces, sentences: Ints) -> tuple[pa.DictionaryArray, Ints]:
    from nltk.tokenize import NLTKWordTokenizer  # Slow to import, and not the default.

    split = NLTKWordTokenizer().tokenize
    texts = pieces.slices(pieces.starts[sentences], pieces.ends[np.roll(sentences, -1) - 1]).to_pylist()
    tokens = [split(text.replace(DATE_MARK, f" {DATE_MARK} ")) for text in texts]
    flat = pa.array([token for sentence in tokens for token in sentence], pa.string())
    return flat.dictionary_encode(), np.repeat(
        np.arange(len(tokens)), np.array([len(sentence) for sentence in tokens], np.int64)
    )
