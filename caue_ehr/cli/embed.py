"""`caue embed`."""

from pathlib import Path

import click

from caue_ehr.cli.options import PATH, Job, Result, config_options, home_option, model_option, overwrite_option
from caue_ehr.errors import CaueError


@click.command(cls=Job)
@model_option
@click.option("--input", "notes", type=PATH, help="A table or folder of notes, as for `caue build --source notes`.")
@click.option("--corpus", type=PATH, help="A folder from `caue build`, of any size.")
@click.option("--cohort", type=PATH, help="With --input: patient_id and index_time. Later notes are dropped.")
@home_option("--output", "embeddings.parquet", "The Parquet file to write.")
@overwrite_option
@config_options
def embed(
    model: Path,
    notes: Path | None,
    corpus: Path | None,
    cohort: Path | None,
    output: Path,
    overwrite: bool,
    config: str | None,
    overrides: tuple[str, ...],
) -> Result:
    """Embed new patients with a trained model.

    The settings are those of `caue build`, starting from the ones that the model's corpus was built with.
    """
    from caue_ehr.config.build import BuildConfig
    from caue_ehr.config.load import load_config
    from caue_ehr.corpus.reader import Corpus
    from caue_ehr.embed.inputs import embed_corpus, embed_files
    from caue_ehr.embed.saved import SavedModel
    from caue_ehr.embeddings import write_embeddings

    if output.is_dir():
        raise CaueError(f"{output}: is a folder. Name a Parquet file.")
    if output.exists() and not overwrite:
        raise CaueError(f"{output}: already exists. Pass --overwrite to replace it.")
    dropped: dict[str, int] = {}
    if notes is not None and corpus is None:
        saved = SavedModel.load(model)
        embeddings, dropped = embed_files(
            saved, notes, load_config(BuildConfig, config, overrides, saved.build), cohort
        )
    elif corpus is not None and notes is None:
        if cohort or config or overrides:
            raise CaueError(
                "--cohort, --config and --set choose notes from --input. For a corpus, give them to `caue build`."
            )
        embeddings = embed_corpus(SavedModel.load(model), Corpus(corpus))
    else:
        raise CaueError("Give either --input or --corpus.")
    write_embeddings(embeddings, output)

    dropped = {reason: count for reason, count in dropped.items() if count}
    lines = [
        f"Embedded {len(embeddings.patient_ids):,} patients with model {embeddings.model_fingerprint} into {output}"
    ]
    lines += [f"Dropped {count:,}: {reason}" for reason, count in dropped.items()]
    if embeddings.skipped:
        lines.append(f"No vector for {len(embeddings.skipped):,}: the model knows nothing in their notes")
    document = {
        "output": str(output),
        "model_fingerprint": embeddings.model_fingerprint,
        "patients": len(embeddings.patient_ids),
        "without_vector": len(embeddings.skipped),
        "dropped": dropped,
    }
    return Result("\n".join(lines), document)
