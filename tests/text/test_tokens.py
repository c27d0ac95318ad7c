from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from caue_ehr.concepts.annotate import annotate
from caue_ehr.config.text import TextConfig
from caue_ehr.corpus import schema
from caue_ehr.errors import CaueError
from caue_ehr.text.identifiers import blank_identifiers
from caue_ehr.text.pieces import MAX_TEXT_CHARACTERS
from caue_ehr.text.tokens import tokenize

FRAGMENTS = [
    "[**2101-3-4**]",
    "[**Name 12**]",
    "___",
    "[**",
    "**]",
    "n't",
    "'s",
    "...",
    "\r\n",
    "\n\n",
    ". ",
    "1.5",
    "İ",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=6), max_size=14).map("".join)


def annotated(texts, tokenizer="fast"):
    notes = pa.Table.from_pylist([{"text": text} for text in texts], schema.RAW_NOTES)
    return annotate(notes, TextConfig(tokenizer), None).notes


@pytest.mark.parametrize("tokenizer", ["fast", "nltk"])
@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("BP 120/80 on 2024-03-05.", "bp [NUM] on [DATE] ."),
        ("Seen [**2101-3-4**] by Dr. [**Last Name 12**] today", "seen [DATE] by dr. today"),
        ("She doesn't take B12 or IL-2!!!", "she does n't take b12 or il-2 !"),
        ("Ménière's disease, 頭痛", "ménière 's disease , 頭痛"),
        ("", ""),
    ],
)
def test_tokens_are_lower_case_with_numbers_and_dates_replaced(text, tokens, tokenizer):
    assert tokenize(text, TextConfig(tokenizer)) == tokens.split()


def test_the_default_tokenizer_agrees_with_nltk_on_99_percent_of_codiesp(open_data):
    texts = [path.read_text(encoding="utf-8") for path in sorted((open_data / "codiesp" / "notes").iterdir())]
    ours, theirs = (annotated(texts, name)["tokens"].to_pylist() for name in ("fast", "nltk"))
    shared = sum((Counter(one) & Counter(other)).total() for one, other in zip(ours, theirs, strict=True))
    assert shared / max(sum(map(len, ours)), sum(map(len, theirs))) >= 0.99


@given(TEXTS)
def test_blanking_keeps_the_length_and_only_writes_spaces(text):
    assert all(new in (old, " ") for old, new in zip(text, blank_identifiers(text), strict=True))


@given(st.lists(TEXTS, min_size=2, max_size=3))
def test_a_note_is_cleaned_the_same_alone_as_among_others(texts):
    assert annotated(texts).to_pylist()[-1] == annotated(texts[-1:]).to_pylist()[0]


@given(TEXTS)
def test_sentences_share_out_all_tokens_and_start_on_visible_text(text):
    (note,) = annotated([text]).to_pylist()
    assert len(note["text"]) == len(text)
    assert sum(note["sentence_lengths"]) == len(note["tokens"])
    assert all(note["sentence_lengths"])
    assert note["sentence_starts"] == sorted(set(note["sentence_starts"]))
    assert all(token and not any(map(str.isspace, token)) for token in note["tokens"])


def test_a_note_past_the_limit_is_refused():
    with pytest.raises(CaueError, match="the limit is 10,000,000"):
        annotated(["a" * (MAX_TEXT_CHARACTERS + 1)])
