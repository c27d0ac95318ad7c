"""Where the fact stands that an answer rests on."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from caue_ehr.corpus import schema
from caue_ehr.criteria.amounts import Numbers
from caue_ehr.criteria.events import Events
from caue_ehr.criteria.moments import as_times
from caue_ehr.text.pieces import Ints

_AS_STORED = ("note_index", "start", "end", "amount_start", "amount_end", "confidence", "source", "row", "code", "name")
EVIDENCE = pa.schema(
    [
        ("patient", pa.int64()),  # A row of the corpus's patients
        ("status", pa.int8()),  # Null for an age from the tables, which has no fact
        *(schema.FACTS.field(name) for name in (*_AS_STORED, "known")),
        ("earliest", pa.timestamp("us")),  # When it happened
        ("latest", pa.timestamp("us")),
        ("low", pa.float64()),  # In the unit of the question
        ("high", pa.float64()),
    ]
)


def evidence_table(
    patients: Ints,
    events: Events,
    facts: Ints,
    amounts: Sequence[Numbers] | None = None,
    happened: Sequence[Ints] | None = None,
) -> pa.Table:
    """From each patient's fact or -1, and its low and high. `happened` is for all events."""
    shown = (facts >= 0) | (~np.isnan(amounts[0]) if amounts else False)
    rows = pa.array(facts[shown], mask=facts[shown] < 0)
    stored = events.table.select([name for name in ("status", *_AS_STORED) if name in events.table.column_names]).take(
        rows
    )
    columns = {"patient": patients[shown], **dict(zip(stored.column_names, stored.columns, strict=True))}
    times = zip(("known", "earliest", "latest"), (events["known"], *(happened or ())), strict=False)
    columns |= {name: as_times(own).take(rows) for name, own in times}
    columns |= {
        name: pa.array(own[shown], from_pandas=True) for name, own in zip(("low", "high"), amounts or (), strict=False)
    }
    return pa.table([columns.get(own.name, pa.nulls(len(rows), own.type)) for own in EVIDENCE], schema=EVIDENCE)
