"""Hugging Face encoders. No code is ever run from a model's folder."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import torch

from caue_ehr.errors import CaueError
from caue_ehr.storage.damage import stored_file


def fetch_bert(name: str) -> tuple[Any, Any]:
    """A masked-word model and its tokenizer. The hub is asked only if the model is not on this machine."""
    transformers = _transformers()
    for local in (True, False):
        options = {"local_files_only": local, "trust_remote_code": False}
        try:
            model = transformers.AutoModelForMaskedLM.from_pretrained(name, dtype=torch.float32, **options)
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
        except (OSError, ValueError) as error:
            problem = str(error).splitlines()[0]
            continue
        if None in (tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.mask_token_id, tokenizer.pad_token_id):
            raise CaueError(f"bert.model: {name} lacks BERT's tokens for start, end, mask and padding.")
        return model, tokenizer
    if Path(name).is_dir():
        raise CaueError(f"bert.model: {name} holds no encoder for masked words: {problem}")
    raise CaueError(
        f"bert.model: {name} is not on this machine and could not be downloaded. Where there is a connection, run "
        f"`hf download {name} --local-dir FOLDER`, then set bert.model=FOLDER."
    )


@cache
def require_bert(name: str) -> None:
    """Download the model, or refuse. Many runs may name the same one."""
    fetch_bert(name)


def empty_bert(folder: Path) -> Any:
    """The architecture that `folder` describes, for weights that are loaded into it."""
    transformers = _transformers()
    with stored_file(folder / "config.json") as path:
        json.loads(path.read_bytes())
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    return transformers.AutoModelForMaskedLM.from_config(config, dtype=torch.float32, trust_remote_code=False)


def saved_tokenizer(folder: Path) -> Any:
    for name in ("tokenizer.json", "tokenizer_config.json"):  # Without them, transformers makes up an empty tokenizer.
        with stored_file(folder / name) as path:
            json.loads(path.read_bytes())
    with stored_file(folder):
        return _transformers().AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def _transformers() -> Any:
    try:
        import transformers
    except ImportError:
        raise CaueError("CAUE-BERT needs the package's `bert` extra: pip install transformers") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers
