"""A pretrained sentence-transformers model, averaged over the chunks of a patient's notes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from caue_ehr.errors import CaueError
from caue_ehr.recipes.baselines.documents import BaselineInputs, Vectors

NOTES_PER_BATCH = 256


def sentence(inputs: BaselineInputs) -> Vectors:
    model = load_sentence_model(inputs.config.sentence.model)
    size = len(model.encode("note"))
    sums = np.zeros((len(inputs.patient_rows), size), dtype=np.float32)
    lengths = np.zeros((len(inputs.patient_rows), 1), dtype=np.float32)
    total = int(inputs.corpus.patients["note_count"].to_numpy().sum())
    with tqdm(total=total, desc="sentence", unit="note", leave=False, disable=None) as progress:
        for shard in inputs.corpus.shards():
            for batch in shard.notes.select(["patient_id", "text"]).to_batches(NOTES_PER_BATCH):
                chunks = [
                    (inputs.patient_rows[note["patient_id"]], text, tokens)
                    for note in batch.to_pylist()
                    for text, tokens in _chunks(note["text"], model)
                ]
                if chunks:
                    rows, texts, tokens = zip(*chunks, strict=True)
                    # By length, or a note's last few words would count as much as a full chunk.
                    weights = np.array(tokens, dtype=np.float32)[:, None]
                    np.add.at(sums, list(rows), weights * model.encode(list(texts), show_progress_bar=False))
                    np.add.at(lengths, list(rows), weights)
                progress.update(len(batch))
    return np.asarray(sums / np.maximum(lengths, 1), dtype=np.float32)


def load_sentence_model(name: str) -> Any:
    """The hub is asked only if the model is not on this machine. No code is run from a model's folder."""
    try:
        import transformers
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise CaueError("This baseline needs the package's `bert` extra: pip install sentence-transformers") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for local in (True, False):
        try:
            return SentenceTransformer(name, local_files_only=local, trust_remote_code=False)
        except (OSError, ValueError) as error:
            if Path(name).is_dir():
                raise CaueError(f"sentence.model: {name} holds no model: {str(error).splitlines()[0]}") from None
    raise CaueError(
        f"sentence.model: {name} is not on this machine and could not be downloaded. Where there is a connection, run "
        f"`hf download {name} --local-dir FOLDER`, then set sentence.model=FOLDER."
    )


def _chunks(text: str, model: Any) -> Iterator[tuple[str, int]]:
    """Pieces that the model reads whole, each with its number of tokens."""
    tokenizer = model.tokenizer
    limit = model.max_seq_length - tokenizer.num_special_tokens_to_add()
    spans = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)["offset_mapping"]
    for start in range(0, len(spans), limit):
        piece = spans[start : start + limit]
        yield text[piece[0][0] : piece[-1][1]], len(piece)
