"""A pretrained sentence-transformers model, averaged over the chunks of a patient's notes."""

import numpy as np
from tqdm import tqdm

from caue_ehr.recipes.baselines.documents import BaselineInputs, Vectors
from caue_ehr.recipes.sentence_models import add_chunks, load_sentence_model

NOTES_PER_BATCH = 256


def sentence(inputs: BaselineInputs) -> Vectors:
    model = load_sentence_model(inputs.config.sentence.model, "sentence.model")
    sums = np.zeros((len(inputs.patient_rows), len(model.encode("note"))), dtype=np.float32)
    lengths = np.zeros((len(inputs.patient_rows), 1), dtype=np.float32)
    total = int(inputs.corpus.patients["note_count"].to_numpy().sum())
    with tqdm(total=total, desc="sentence", unit="note", leave=False, disable=None) as progress:
        for shard in inputs.corpus.shards():
            for batch in shard.notes.select(["patient_id", "text"]).to_batches(NOTES_PER_BATCH):
                rows = [inputs.patient_rows[patient] for patient in batch["patient_id"].to_pylist()]
                add_chunks(model, zip(rows, batch["text"].to_pylist(), strict=True), sums, lengths)
                progress.update(len(batch))
    return np.asarray(sums / np.maximum(lengths, 1), dtype=np.float32)
