"""The job of `caue embed --corpus`."""

from pathlib import Path

from caue_ehr.corpus.reader import Corpus
from caue_ehr.embed.bulk import store_vectors
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.jobs.ray.cluster import ray_session, running_cluster
from caue_ehr.recipes.catalog import recipe_for
from caue_ehr.storage.embeddings import Embeddings


def embed_on_cluster(model: SavedModel, corpus: Corpus, path: Path) -> Embeddings:
    """On the Ray cluster if one is running, and else in this process. Returns all but the vectors."""
    if running_cluster() is None:
        return store_vectors(model, corpus, path)
    with ray_session() as nodes:
        from caue_ehr.jobs.ray.ray_map import RayMap

        gpu = recipe_for(model.config).embeds_with_torch and any(node.gpus for node in nodes)
        return store_vectors(model, corpus, path, RayMap.over(nodes, gpu))
