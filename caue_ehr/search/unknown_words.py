"""What a user is told about the words of a query that the model does not know."""

import pyarrow.compute as pc

from caue_ehr.corpus.reader import AnnotatedNotes
from caue_ehr.features.content import Content
from caue_ehr.features.statuses import token_mentions
from caue_ehr.features.word_stems import content_stems
from caue_ehr.search.few_words import FEW_TOKENS

WORDS_NAMED = 10


def is_short(notes: AnnotatedNotes) -> bool:
    return len(pc.list_flatten(notes.notes["tokens"])) <= FEW_TOKENS


def known_words(notes: AnnotatedNotes, known: frozenset[str], looked_up: frozenset[str]) -> dict[str, bool]:
    """Whether each word is known. `known` has the model's words or stems; BERT has none, and reads any.

    A concept's name counts as known, and so do the stems that the search has `looked_up` in the notes.
    """
    content = Content.of(notes, ())
    inside = token_mentions(content.words, content.sentences, content.mentions, content.mention_sentence) >= 0
    named = set(content.sentences.values[inside].tolist())
    return {
        word: not known or number in named or word in known or stem in known or stem in looked_up
        for number, (word, stem) in enumerate(zip(content.words, content_stems(content.words), strict=True))
        if stem
    }


def unknown_words_notices(notes: AnnotatedNotes, words: dict[str, bool]) -> list[str]:
    """In a few words, one that is ignored changes the question. In a whole note, that matters once most are."""
    unknown = [word for word, is_known in words.items() if not is_known]
    if not unknown:
        return []
    if is_short(notes):
        return [f"The model does not know: {', '.join(unknown)}."]
    if 2 * len(unknown) <= len(words):
        return []
    return [
        f"The model does not know {len(unknown):,} of the query's {len(words):,} different words, so the results rest "
        f"on little of it. Among them: {', '.join(unknown[:WORDS_NAMED])}."
    ]
