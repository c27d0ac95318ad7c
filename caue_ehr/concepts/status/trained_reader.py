"""Decides each mention's status with a small network, which reads the sentence and hears what the rules say."""

from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from caue_ehr.concepts.facts.fact_status import HAD
from caue_ehr.concepts.mention import FLAGS
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.status.cue_reader import Cued, CueReader, flag_columns
from caue_ehr.concepts.status.network import Network
from caue_ehr.concepts.status.network_inputs import Inputs, KnownWords, network_inputs
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.concepts.status.status_labels import (
    HISTORICAL,
    LABELS,
    MISREAD,
    RESOLVED,
    Columns,
    Labelled,
    StatusScore,
    is_drug,
    labels_of,
    score_columns,
)
from caue_ehr.concepts.status.weights import Weights
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Flags, Ints

FLAGS_OF_LABELS = {
    "historical": "historical",
    "resolved": "negated historical",
    "uncertain": "uncertain",
    "planned": "hypothetical",
    "denied": "negated",
    "allergy": "allergy",
    "relative": "family",
    "unrelated": "negated family",
}
_SETS_LF = np.array([[flag in FLAGS_OF_LABELS.get(label, "") for flag in FLAGS] for label in LABELS])
_FAMILY, _ALLERGY, _UNRELATED = FLAGS.index("family"), FLAGS.index("allergy"), LABELS.index("unrelated")
_IS_HAD, _PLANNED = np.isin(LABELS, HAD), LABELS.index("planned")
OVERRULE = 3.0
"""The rules' label stands unless another is so many times as likely. On unfamiliar text, a near tie is theirs."""
TO_AFFIRM = 12.0
"""The same for affirming what the rules deny, doubt or give to another, since a wrong "has it" costs most."""
SURELY_MISREAD = 0.8
"""A dropped mention cannot be reviewed, so one that is only likely misread stays, with a low confidence."""


class TrainedReader:
    def __init__(self, rules: CueReader, weights: Weights) -> None:
        self._rules, self._weights = rules, weights

    def __reduce__(self) -> tuple[type["TrainedReader"], tuple[CueReader, Weights]]:
        """It goes to a cluster's workers without its tables and caches."""
        return TrainedReader, (self._rules, Weights(self._weights.content))

    @cached_property
    def _network(self) -> Network:
        return Network(self._weights)

    @cached_property
    def _lexicon(self) -> KnownWords:
        return KnownWords(self._weights.words, self._weights.cue_words)

    def columns(self, layout: Layout, mentions: Spans, negated: Flags | None = None) -> Columns:
        """As `StatusReader.columns`. Where the network agrees with the rules, their flags and cues stand."""
        cued, ruled, rows, inputs = heard(self._rules, self._lexicon, layout, mentions)
        chances_ML = softmax(self._network.logits(inputs).astype(float), axis=1)
        drugs = is_drug(mentions.roles[rows])
        chances_ML[drugs, HISTORICAL] += chances_ML[drugs, RESOLVED]
        chances_ML[drugs, RESOLVED] = 0
        is_exact = cued.is_exact[rows]
        every, best = np.arange(len(rows)), chances_ML[:, :MISREAD].argmax(axis=1)
        odds = np.where(_IS_HAD[best] & ~_IS_HAD[ruled[rows]] & (ruled[rows] != _PLANNED), TO_AFFIRM, OVERRULE)
        overrules = ~is_exact & (chances_ML[every, best] > odds * chances_ML[every, ruled[rows]])
        overrules &= drugs | (best != LABELS.index("allergy"))  # The patient had the reaction, whatever caused it.
        labels = np.where(overrules, best, ruled[rows])

        changed = np.flatnonzero(labels != ruled[rows])
        sets_MF = _SETS_LF[labels[changed]]
        allergens = drugs[changed] & (labels[changed] == _UNRELATED)
        sets_MF[allergens, _FAMILY], sets_MF[allergens, _ALLERGY] = False, True
        cues = self._network.cues(inputs, changed, labels[changed])[:, None]
        cued.firsts[rows[changed]], cued.stops[rows[changed]] = np.where(sets_MF, cues, -1), cues + 1

        columns = flag_columns(layout, mentions, cued, negated)
        if negated is not None:
            labels = labels_of(columns, mentions.roles)[rows]
            is_exact &= labels == ruled[rows]
        confidence, misread = np.full(len(ruled), np.nan, np.float32), np.zeros(len(ruled), bool)
        chosen = np.where(is_exact, 1 - chances_ML[:, MISREAD], chances_ML[every, labels])
        confidence[rows], misread[rows] = chosen.round(3), ~is_exact & (chances_ML[:, MISREAD] > SURELY_MISREAD)
        return columns | {"confidence": pa.array(confidence, from_pandas=True), "misread": misread}

    def score(self, labelled: Labelled) -> StatusScore:
        return score_columns(self.columns(labelled.layout, labelled.mentions), labelled)


def heard(rules: CueReader, lexicon: KnownWords, layout: Layout, mentions: Spans) -> tuple[Cued, Ints, Ints, Inputs]:
    """The rules' cues and labels, the rows of the mentions that can have a status, and the network's inputs."""
    cued = rules.cued(layout, mentions)
    ruled = labels_of(flag_columns(layout, mentions, cued), mentions.roles)
    rows = np.flatnonzero(mentions.roles != Role.SITE)
    return cued, ruled, rows, network_inputs(layout, mentions, rows, cued, ruled, lexicon)
