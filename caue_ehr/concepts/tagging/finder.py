"""From pieces of text to spans with their concepts: the steps of the tagger before it reads status."""

from collections.abc import Sequence

import numpy as np

from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.tagging.best_matches import best_matches, names_a_thing
from caue_ehr.concepts.tagging.dictionary import STEMS, Dictionary, Matches
from caue_ehr.concepts.tagging.joining import Joiner
from caue_ehr.concepts.tagging.keys import KeyedWords, name_keys
from caue_ehr.concepts.tagging.lab_findings import LabFindings
from caue_ehr.concepts.tagging.near_names import NearNames
from caue_ehr.concepts.tagging.refine import ENDINGS, add_by_endings, drop_repeated_labels, follow_definitions
from caue_ehr.concepts.tagging.sense_rules import NOTHING, UNDECIDED, SenseRule, SenseRules, sense_rules
from caue_ehr.concepts.tagging.senses import SenseChooser
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.concepts.wordlists import RuleTables, words_of
from caue_ehr.text.layout import Layout


class Finder:
    def __init__(
        self, vocabulary: Vocabulary, dictionary: Dictionary, own_rules: Sequence[SenseRule], tables: RuleTables
    ) -> None:
        """A site's own rules name their concepts by id, and go before the built-in ones."""
        self._dictionary, self._roles, self._tables = dictionary, vocabulary.roles, tables
        rules = [*own_rules, *sense_rules(tables.senses)]
        meanings = [rule.meaning or "" for rule in rules]
        rows = np.concatenate(
            [vocabulary.rows(meanings[: len(own_rules)]), vocabulary.rows_by_name(meanings[len(own_rules) :])]
        )
        concepts = np.select([np.array(meanings) == "", rows < 0], [NOTHING, UNDECIDED], rows)
        self._rules = SenseRules(rules, concepts)
        self._corrected_names = name_keys([rule.name for rule in own_rules])[0]["lowered"]
        self._senses = SenseChooser(vocabulary)
        self.near = NearNames(vocabulary)
        self.findings = LabFindings(vocabulary, tables)
        self._joiner = Joiner(dictionary, self._roles, words_of(tables.between))
        self._endings = dict(zip(ENDINGS, vocabulary.rows_by_name(list(ENDINGS.values())).tolist(), strict=True))

    def find(self, layout: Layout) -> Matches:
        """The spans and their concepts. In order of their starts, and of their stops too."""
        words = KeyedWords(layout.pieces, marks=True)
        candidates = self._dictionary.find(words, layout.sentences)
        firsts, stops, concepts, _ = candidates.matches
        is_site = self._roles[concepts] == Role.SITE
        # A name's rules hold for its other forms too, unless these have their own.
        keys = np.where(self._rules.covers(candidates.written), candidates.written, candidates.named)
        meanings = self._rules.meanings(layout, firsts, stops, keys, is_site)
        matches = self._senses.choose(words, best_matches(layout, candidates, meanings, self._tables))
        matches = self.near.added_to(layout, matches)
        matches = self.findings.described(layout, add_by_endings(layout.pieces, matches, self._endings))
        matches = follow_definitions(layout.pieces, self._joiner.join(layout, words, matches), self._roles)
        return drop_repeated_labels(layout, self._without_dropped(layout, words, matches))

    def _without_dropped(self, layout: Layout, words: KeyedWords, matches: Matches) -> Matches:
        """Remove the spans that a rule drops.

        Rules also drop what the later steps made of parts and endings, and a site's rules drop anything.
        """
        rows = np.flatnonzero((matches.closeness >= STEMS) | bool(len(self._corrected_names)))
        late = matches.take(rows)
        keys = words.keys(*(words.before[side] for side in (late.firsts, late.stops)))["lowered"]
        dropped = self._rules.meanings(layout, late.firsts, late.stops, keys, late.firsts < 0) == NOTHING
        dropped |= names_a_thing(layout, late.stops, self._tables)
        dropped &= (late.closeness >= STEMS) | np.isin(keys, self._corrected_names)
        return matches.take(np.delete(np.arange(len(matches.firsts)), rows[dropped]))
