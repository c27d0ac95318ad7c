"""Pretrained sentence-transformers models, as a baseline and as a view beside the default recipe."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from caue_ehr.errors import CaueError
from caue_ehr.features.ragged import Floats
from caue_ehr.privacy import turn_off_telemetry
from caue_ehr.recipes.devices import embedding_device


def load_sentence_model(name: str, setting: str) -> Any:
    """The hub is asked only if the model is not on this machine. No code is run from a model's folder."""
    turn_off_telemetry()
    try:
        import transformers
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise CaueError(f"{setting} needs the package's `bert` extra: pip install sentence-transformers") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for local in (True, False):
        try:
            return SentenceTransformer(name, device=embedding_device(), local_files_only=local, trust_remote_code=False)
        except (OSError, ValueError) as error:
            if Path(name).is_dir():
                raise CaueError(f"{setting}: {name} holds no model: {str(error).splitlines()[0]}") from None
    raise CaueError(
        f"{setting}: {name} is not on this machine and could not be downloaded. Where there is a connection, run "
        f"`hf download {name} --local-dir FOLDER`, then set {setting}=FOLDER."
    )


def add_chunks(model: Any, texts: Iterable[tuple[int, str]], sums: Floats, lengths: Floats) -> None:
    """Add each text's chunks to its row of `sums`, and their tokens to its row of `lengths`."""
    if chunks := [(row, *chunk) for row, text in texts for chunk in _chunks(text, model)]:
        rows, pieces, tokens = zip(*chunks, strict=True)
        # By length, or a note's last few words would count as much as a full chunk.
        weights = np.array(tokens, dtype=np.float32)[:, None]
        np.add.at(sums, list(rows), weights * model.encode(list(pieces), show_progress_bar=False))
        np.add.at(lengths, list(rows), weights)


def _chunks(text: str, model: Any) -> Iterator[tuple[str, int]]:
    """Pieces that the model reads whole, each with its number of tokens."""
    tokenizer = model.tokenizer
    limit = model.max_seq_length - tokenizer.num_special_tokens_to_add()
    spans = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)["offset_mapping"]
    for start in range(0, len(spans), limit):
        piece = spans[start : start + limit]
        yield text[piece[0][0] : piece[-1][1]], len(piece)
