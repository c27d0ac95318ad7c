"""Any baseline by its name."""

from importlib import import_module

import numpy as np

from caue_ehr.config.load import to_mapping
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.ingest.splitting import Split, assign_split, subject_numbers
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.recipes.baselines.documents import BaselineInputs
from caue_ehr.storage.embeddings import Embeddings
from caue_ehr.storage.fingerprints import fingerprint

# Imported on use, so that lsa loads neither torch nor gensim.
FUNCTIONS = {
    "lsa": ("lsa", "lsa"),
    "sentence": ("sentence", "sentence"),
    "word2user": ("word_means", "word2user"),
    "doc2user": ("paragraphs", "doc2user"),
    "dp2user": ("autoencoders", "dp2user"),
    "suisil2user": ("autoencoders", "suisil2user"),
    "usr2vec": ("paragraphs", "usr2vec"),
    "siamese2user": ("siamese", "siamese2user"),
    "word2user+concepts": ("word_means", "word2user_with_concepts"),
    "doc2user+concepts": ("paragraphs", "doc2user_with_concepts"),
    "dp2user+concepts": ("autoencoders", "dp2user_with_concepts"),
    "usr2vec+concepts": ("paragraphs", "usr2vec_with_concepts"),
    "siamese2user+concepts": ("siamese", "siamese2user_with_concepts"),
}


def fit_baseline(name: str, corpus: Corpus, config: BaselineConfig, split: Split | None = None) -> Embeddings:
    """Fit on the training patients and embed all. `split` takes the place of the configured one."""
    if name not in FUNCTIONS:
        raise CaueError(f'No baseline is called "{name}". There are {", ".join(FUNCTIONS)}.')
    train = (split or assign_split(corpus.patients, config.split, config.encoding)).train
    inputs = BaselineInputs(corpus, train, config)
    module, function = FUNCTIONS[name]
    vectors = getattr(import_module(f"{__package__}.{module}"), function)(inputs)

    pretrained = name == "sentence"
    subjects = subject_numbers(corpus.patients)
    trained_on = np.isin(subjects, subjects[train]) & (not pretrained)
    embedded = vectors.any(axis=1) & (pretrained or inputs.words.present)
    ids = np.array(corpus.patients["patient_id"].to_pylist(), dtype=object)
    origin = [config.sentence.model] if pretrained else [corpus.fingerprint, to_mapping(config), ids[train].tolist()]
    return Embeddings(
        ids[embedded].tolist(),
        vectors[embedded],
        name=name,
        model_fingerprint=fingerprint([name, *origin]),
        corpus_fingerprint=corpus.fingerprint,
        trained_on=trained_on[embedded],
        skipped=ids[~embedded].tolist(),
    )
