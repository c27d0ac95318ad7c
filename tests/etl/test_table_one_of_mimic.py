"""Table 1 of the MIMIC-IV demo's coded rows, beside one that plain pandas computes from the same files."""

import shutil

import meds
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import caue_ehr
from caue_ehr.cohorts.exports.export import write_export
from caue_ehr.cohorts.population import Population
from caue_ehr.config.cohort_settings import ExportConfig

BETA_BLOCKERS = (
    "metoprolol|atenolol|carvedilol|labetalol|propranolol|nadolol|esmolol|sotalol|timolol|nebivolol|bisoprolol"
)
COLUMNS = [
    "age",
    "beta blocker[had]",
    "furosemide[had]",
    "essential hypertension",
    "creatinine[last]",
    "sodium[lowest]",
]


def read(folder, name, *times):
    return pd.read_csv(folder / f"{name}.csv.gz", parse_dates=list(times), dtype={"icd_code": str})


def by_pandas(folder, stays):
    """A row for each admission, by what was known at its index time."""
    rows = pd.DataFrame({"sex": stays["gender"]})
    rows["age"] = stays["anchor_age"] + stays["index_time"].dt.year - stays["anchor_year"]

    def known(table, time):
        """MIMIC writes a day without a time as its midnight, which counts as its end."""
        at = table[time].where(table[time] != table[time].dt.normalize(), table[time] + pd.Timedelta("23:59:59.9"))
        table = table.assign(known=at)
        return table[table["known"] <= table["hadm_id"].map(stays["index_time"])]

    orders = read(folder, "prescriptions", "starttime", "stoptime")
    is_cancelled = (orders["stoptime"] < orders["starttime"]) & (
        orders["stoptime"] != orders["starttime"].dt.normalize()
    )
    orders = known(orders[~is_cancelled & ~orders["route"].str.contains("EYE", na=False)], "starttime")
    for name, drugs in (("beta blocker[had]", BETA_BLOCKERS), ("furosemide[had]", "furosemide")):
        rows[name] = rows.index.isin(orders[orders["drug"].str.contains(drugs, case=False)]["hadm_id"])
    codes = known(read(folder, "diagnoses_icd").join(stays["dischtime"], on="hadm_id"), "dischtime")
    rows["essential hypertension"] = rows.index.isin(
        codes[codes["icd_code"].isin(["I10", "4019", "4011", "4010"])]["hadm_id"]
    )
    results = known(read(folder, "labevents", "charttime", "storetime").dropna(subset="valuenum"), "storetime")
    creatinine = results[results["itemid"].isin([50912, 52024, 52546])].sort_values(["known", "labevent_id"])
    rows["creatinine[last]"] = creatinine.groupby("hadm_id")["valuenum"].last()
    rows["sodium[lowest]"] = results[results["itemid"].isin([50983, 50824, 52623])].groupby("hadm_id")["valuenum"].min()
    return rows


def table_row(rows, name):
    """Overall, F, M, the missing and the SMD."""
    values = rows[name].astype(float)
    parts = [values.dropna(), *(values[rows["sex"] == sex].dropna() for sex in "FM")]
    if rows[name].dtype == bool:
        cells = [f"{own.sum():.0f} ({100 * own.mean():.1f})" for own in parts]
    elif name == "age":
        cells = [f"{own.mean():.1f} ({own.std():.1f})" for own in parts]
    else:
        form = "{:.2f} [{:.2f},{:.2f}]" if values.median() < 10 else "{:.1f} [{:.1f},{:.1f}]"
        cells = [form.format(*own.quantile([0.5, 0.25, 0.75])) for own in parts]
    variance = np.mean([own.var(ddof=int(rows[name].dtype != bool)) for own in parts[1:]])
    return [*cells, str(values.isna().sum()), f"{abs(parts[1].mean() - parts[2].mean()) / np.sqrt(variance):.3f}"]


@pytest.fixture(scope="module")
def demo(build, open_data, tmp_path_factory):
    """The demo has no notes, and a patient needs one. Each admission gets one that says nothing, at its start."""
    folder = tmp_path_factory.mktemp("mimic") / "hosp"
    shutil.copytree(open_data / "mimic-iv-demo" / "hosp", folder, copy_function=shutil.copyfile).chmod(0o700)
    stays = read(folder, "admissions", "admittime", "dischtime").merge(read(folder, "patients"))
    notes = {"note_id": stays["hadm_id"], "hadm_id": stays["hadm_id"], "text": "Seen today."}
    pd.DataFrame(notes | dict.fromkeys(["charttime", "storetime"], stays["admittime"])).to_csv(
        folder / "discharge.csv", index=False
    )
    return folder, stays.set_index("hadm_id"), build("mimic4", folder, {"coded_tables": True, "notes.min_tokens": 0})


@pytest.mark.slow
@pytest.mark.parametrize("start", ["admittime", "dischtime"])
def test_table_one_two_days_on_is_that_of_plain_pandas(demo, tmp_path, start):
    folder, stays, corpus = demo
    stays = stays.assign(index_time=stays[start] + pd.Timedelta(days=2))
    stays["index_time"].to_csv(tmp_path / "cohort.csv")
    study, rows = (
        caue_ehr.table(corpus.folder, cohort=tmp_path / "cohort.csv", columns=COLUMNS, by="sex"),
        by_pandas(folder, stays),
    )
    counts = [str(count) for count in (len(rows), *rows["sex"].value_counts().sort_index())]
    assert study.table_one.to_numpy().tolist() == [[*counts, "", ""], *(table_row(rows, name) for name in COLUMNS)]


@pytest.mark.slow
def test_meds_has_every_coded_fact_and_each_persons_admissions_together(demo, tmp_path):
    _, stays, corpus = demo
    write_export(Population.open(corpus.folder), None, None, None, tmp_path / "out", ExportConfig())
    events = pq.read_table(tmp_path / "out" / "meds" / "data")
    meds.DataSchema.validate(events)
    facts, events = corpus.facts_of().to_pandas(), events.to_pandas()
    assert set(events["subject_id"]) == set(stays["subject_id"])
    assert events["source"].value_counts().to_dict() == facts["source"].value_counts().to_dict()
    assert events.loc[events["source"] == "labevents", "numeric_value"].astype(float).sum() == pytest.approx(
        facts.query("source == 'labevents' and low == high")["low"].sum()
    )
