"""Files of notes as `NOTE_ROWS`, read in this process as `caue build` reads them on Spark."""

import logging
from pathlib import Path

import pyarrow as pa

from caue_ehr.config.build import BuildConfig
from caue_ehr.ingest.archives import Unpacker
from caue_ehr.ingest.arrow_engine import ArrowEngine
from caue_ehr.ingest.export_sources import SOURCES
from caue_ehr.ingest.export_tables import ExportFiles
from caue_ehr.ingest.input_files import input_files
from caue_ehr.storage.scratch import scratch_folder

logger = logging.getLogger(__name__)


def file_rows(path: Path, config: BuildConfig) -> pa.Table:
    """A table, a folder or zip of tables or of texts, OMOP's tables, or a FHIR export."""
    with scratch_folder() as scratch, Unpacker(scratch) as unpacker:
        files = input_files(path, unpacker)
        source = next(source for source in SOURCES.values() if source.recognises(files))
        tables = source.read(ExportFiles(str(path), files, config, ArrowEngine()))
    for notice in tables.notices:
        logger.warning(notice)
    return tables.notes.table
