"""A pretrained sentence model's vector of the notes, after the default recipe's own."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import normalize
from tqdm import trange

from caue_ehr.features.content import Content
from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.features.statuses import Status
from caue_ehr.features.word_stems import content_stems
from caue_ehr.recipes.pooled.pooling import PooledShares, Pooling
from caue_ehr.recipes.sentence_models import add_chunks, load_sentence_model
from caue_ehr.text.tokens import DATE, NUMBER

FOLDER = "sentence"
SETTING = "pooling.sentence_model"
PATIENTS_AT_ONCE = 64


def keep_sentence_model(name: str, model_folder: Path) -> Floats:
    """Copy it into a model's folder. Returns its vector of one phrase, which stands for it in the fingerprint."""
    model = load_sentence_model(name, SETTING)
    model.save(str(model_folder / FOLDER), create_model_card=False)
    return np.asarray(model.encode("clinical note", show_progress_bar=False), np.float32)


class WithSentenceView:
    """Sentence models barely notice a denial, so this one is given only what the patient has, and no templates."""

    def __init__(self, own: Pooling, model_folder: Path, size: int, share: float) -> None:
        self._own, self._folder, self._size, self._share = own, model_folder / FOLDER, size, share

    @cached_property
    def _model(self) -> Any:
        return load_sentence_model(str(self._folder), SETTING)

    def vectors(self, content: Content) -> Floats:
        texts, share = _texts(content), self._shares_of_view(content)[:, None]
        sums, lengths = np.zeros((len(texts), self._size), np.float32), np.zeros((len(texts), 1), np.float32)
        quiet = len(texts) <= PATIENTS_AT_ONCE
        for start in trange(0, len(texts), PATIENTS_AT_ONCE, desc="Sentence model", unit="batch", disable=quiet):
            add_chunks(self._model, enumerate(texts[start : start + PATIENTS_AT_ONCE], start), sums, lengths)
        vectors = np.hstack([self._own.vectors(content) * np.sqrt(1 - share), normalize(sums) * np.sqrt(share)])
        vectors[np.isnan(vectors[:, 0])] = np.nan
        return vectors.astype(np.float32)

    def shares(self, content: Content, token_part: Ints, mention_part: Ints, part_patient: Ints) -> PooledShares:
        own = self._own.shares(content, token_part, mention_part, part_patient)
        return replace(own, scale=own.scale * np.sqrt(1 - self._shares_of_view(content))[part_patient], pad=self._size)

    def _shares_of_view(self, content: Content) -> NDArray[np.floating]:
        """For each patient. It is 0 where only stop words are left to read."""
        says = np.array(list(map(bool, content_stems(content.words))), bool)[content.sentences.values] & _read(content)
        return self._share * (np.bincount(content.spread(content.patient)[0], says, len(content.patient_ids)) > 0)


def _read(content: Content) -> NDArray[np.bool_]:
    is_text = np.array([word not in (NUMBER, DATE) for word in content.words], bool)[content.sentences.values]
    is_own = np.repeat(content.weight == 1, content.sentences.lengths)
    return np.asarray(is_text & is_own & (content.token_status == Status.HAD))


def _texts(content: Content) -> list[str]:
    read = _read(content)
    ends = np.cumsum(np.bincount(content.spread(content.patient)[0][read], minlength=len(content.patient_ids)))
    tokens = np.array(content.words, object)[content.sentences.values[read]]
    return [" ".join(own) for own in np.split(tokens, ends)[:-1]]
