"""Files for the browser to save. The page names them."""

import shutil
from pathlib import Path

import pyarrow as pa
from fastapi import Response

from caue_ehr.ingest.review_columns import VERDICT
from caue_ehr.ingest.verdicts import VERDICTS
from caue_ehr.storage.scratch import scratch_folder
from caue_ehr.storage.sheets import write_sheet


def sheet_response(table: pa.Table, ending: str) -> Response:
    with scratch_folder() as folder:
        write_sheet(table, path := folder / f"list.{ending}", {VERDICT.name: VERDICTS})
        return Response(path.read_bytes(), media_type="application/octet-stream")


def zipped(folder: Path) -> bytes:
    """Of a folder within a scratch folder."""
    return Path(shutil.make_archive(str(folder), "zip", folder)).read_bytes()
