"""`caue embed`."""

from pathlib import Path

import click

from caue_ehr.cli.options import PATH, Job, Result, config_options, home_option, model_option, overwrite_option
from caue_ehr.errors import CaueError


@click.command(cls=Job)
@model_option
@click.option("--input", "notes", type=PATH, help="Notes, OMOP's tables or a FHIR export, as for `caue build`.")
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
    from caue_ehr.embed.bulk import embed_files, store_vectors
    from caue_ehr.embed.saved_model import SavedModel
    from caue_ehr.jobs.embed_job import EmbeddingMap
    from caue_ehr.storage.embeddings import write_embeddings
    from caue_ehr.storage.outputs import FileOutput

    if (notes is None) == (corpus is None):
        raise CaueError("Give either --input or --corpus.")
    if corpus and (cohort or config or overrides):
        raise CaueError(
            "--cohort, --config and --set choose notes from --input. For a corpus, give them to `caue build`."
        )
    dropped: dict[str, int] = {}
    with FileOutput(output, (".parquet", ".pq"), overwrite, [model, notes, corpus, cohort]).path() as path:
        saved = SavedModel.load(model)
        if notes:
            embeddings, dropped = embed_files(
                saved, notes, load_config(BuildConfig, config, overrides, saved.build), cohort, EmbeddingMap(saved)
            )
            write_embeddings(embeddings, path)
        elif corpus:
            embeddings = store_vectors(saved, Corpus(corpus), path, EmbeddingMap(saved))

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
