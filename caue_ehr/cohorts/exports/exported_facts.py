"""A shard's facts as every export reads them. In a corpus of an earlier release, its mentions stand for them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.corpus import schema
from caue_ehr.corpus.reader import Shard
from caue_ehr.criteria.events import AMOUNTS, OF_CODED_ROWS, Events
from caue_ehr.criteria.moments import as_times
from caue_ehr.criteria.questions import Questions


def exported_facts(questions: Questions, shard: Shard, events: Events | None = None) -> pa.Table:
    """The columns of `Events`, with nulls for what is not given. `patient` and `note` count through the corpus."""
    events = questions.reader(shard).facts(None, True) if events is None else events
    rows = np.flatnonzero(pc.equal(questions.corpus.patients["shard"], shard.number))
    patient, note_index = rows[events["patient"]], events["note_index"]
    columns = {name: pa.nulls(len(events), schema.FACTS.field(name).type) for name in (*AMOUNTS, *OF_CODED_ROWS)}
    columns |= dict(zip(events.table.column_names, events.table.columns, strict=True))
    columns |= {name: as_times(events[name]).cast(pa.date32()) for name in ("first_day", "last_day")}
    columns |= {"known": as_times(events["known"]), "patient": patient}
    columns["note"] = pa.array(questions.scan.first_note[patient] + note_index, pa.int64(), mask=note_index < 0)
    return pa.table(columns)
