"""Log a trained model so that `mlflow models serve` and `mlflow.pyfunc.spark_udf` embed raw notes."""

from importlib.metadata import version
from pathlib import Path

from caue_ehr.storage.scratch import scratch_folder
from caue_ehr.tracking.store import Store

MODEL_NAME = "model"


def log_model(store: Store, run_id: str, folder: Path) -> None:
    """Log a run's model for serving.

    Afterwards `runs:/RUN_ID/model` names it. A run that already has its model is left alone.
    """
    from mlflow.entities import LoggedModelOutput

    client = store.client
    run = client.get_run(run_id)
    if run.outputs and run.outputs.model_outputs:
        return
    with scratch_folder() as scratch:
        saved = scratch / MODEL_NAME
        _save(folder, saved, run_id)
        model_id = client.create_logged_model(run.info.experiment_id, MODEL_NAME, source_run_id=run_id).model_id
        client.log_model_artifacts(model_id, str(saved))
    client.finalize_logged_model(model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(model_id, step=0)])


def _save(folder: Path, saved: Path, run_id: str) -> None:
    import pandas as pd
    from mlflow.models import Model, ModelSignature
    from mlflow.pyfunc import save_model
    from mlflow.types import ColSpec, DataType, Schema
    from mlflow.types.schema import Array

    save_model(
        saved,
        mlflow_model=Model(run_id=run_id),
        python_model=str(Path(__file__).with_name("served_model.py")),
        artifacts={name: str(folder / name) for name in ("model", "tagger") if (folder / name).is_dir()},
        signature=ModelSignature(
            inputs=Schema([ColSpec(DataType.string, "text")]),
            # With a single output, `spark_udf` would expect a column for each of the vector's numbers, and fail.
            outputs=Schema([ColSpec(Array(DataType.float), "vector"), ColSpec(DataType.string, "model_fingerprint")]),
        ),
        input_example=pd.DataFrame({"text": ["Chest pain on exertion. History of type 2 diabetes."]}),
        # Left unset, MLflow finds the requirements by loading the model in another process.
        pip_requirements=[f"{name}=={version(name)}" for name in ("mlflow", "caue-ehr")],
    )
