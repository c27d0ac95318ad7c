import shutil

import pytest

from caue_ehr.concepts.metamap.exchange import input_lines
from caue_ehr.errors import CaueError
from caue_ehr.storage.embeddings import read_embeddings

SPINAL_TAP = "A spinal tap was performed and oligoclonal bands were detected in the cerebrospinal fluid."
CONCEPTS = {"asthma": "C0004096", "digoxin": "C0012265", "dialysis": "C0011946", "migraine": "C0149931"}


def record(item, word, start, concept="C0004096", kind="dsyn"):
    return (
        f'{item}|MMI|5.18|{word.title()}|{concept}|[{kind}]|["{word}"-tx-1-"{word}"-noun-0]|TX|{start}/{len(word)}|\n'
    )


def test_output_for_exported_notes_joins_with_counts_and_trains(
    build, ward_notes, ward_corpus, train_here, small_config, tmp_path
):
    items = [line.split("|") for shard in ward_corpus.shards() for line in input_lines(shard.notes)]
    found = [(item, word, text.index(word)) for item, text in items for word in CONCEPTS if word in text]
    item, word, start = found[0]
    misfits = [
        record("caue:nobody:0:0", word, start),
        record("unknown note", word, start),
        record(item, word, start + 1),
        record(item, word, start, "C0439228", "tmco"),
    ]
    (tmp_path / "out.mmi").write_text("".join([record(*place, CONCEPTS[place[1]]) for place in found] + misfits))
    rows = "".join(f"{patient},{notes[0]}\n" for patient, notes in ward_notes.items())
    (tmp_path / "notes.csv").write_text(f"patient_id,text\n{rows}")

    corpus = build("notes", tmp_path / "notes.csv", {"shard_megabytes": 0.04}, metamap=tmp_path / "out.mmi")
    mentions = corpus.notes_of(list(ward_notes)).mentions.to_pylist()
    assert len(set(corpus.patients["shard"].to_pylist())) > 1
    assert {(row["patient_id"], row["concept_id"], row["start"]) for row in mentions} == {
        (patient, concept, text.index(word))
        for patient, (text,) in ward_notes.items()
        for word, concept in CONCEPTS.items()
        if word in text
    }
    assert corpus.concepts["name"].to_pylist() == ["Asthma", "Dialysis", "Digoxin", "Migraine"]
    assert list(corpus.manifest.dropped.values()) == [2, 1, 1]
    assert corpus.manifest.concept_source == "metamap"

    embeddings = read_embeddings(train_here(corpus, small_config("pooled")) / "embeddings.parquet")
    similarity = embeddings.vectors @ embeddings.vectors.T
    kinds = [patient.rstrip("0123456789") for patient in embeddings.patient_ids]
    alike = [kinds[row.argsort()[-2]] == kind for row, kind in zip(similarity, kinds, strict=True)]
    assert sum(alike) > 32  # Chance gives 16 of 64.


def test_real_output_joins_the_note_that_its_file_is_named_after(build, open_data, tmp_path):
    (tmp_path / "mmi").mkdir()
    (tmp_path / "notes.csv").write_text(f"patient_id,note_id,text\np,n1,Cough.\np,n2,{SPINAL_TAP}\n")
    shutil.copyfile(open_data / "metamap/nlm_webapi_spinal_tap.mmi", tmp_path / "mmi/n2.txt.mmi")
    mentions = build("notes", tmp_path / "notes.csv", metamap=tmp_path / "mmi").notes_of(["p"]).mentions.to_pylist()
    found = {(row["note_id"], row["concept_id"], row["text"]) for row in mentions}
    assert {("n2", "C0553794", "spinal tap"), ("n2", "C4048246", "oligoclonal bands")} <= found


def test_output_for_other_notes_is_an_error(build, tmp_path):
    (tmp_path / "notes.csv").write_text("patient_id,text\np,Mild asthma\n")
    (tmp_path / "out.mmi").write_text(record("p", "asthma", 0))
    with pytest.raises(CaueError, match=r"no mention joins a note \(MetaMap mentions whose offsets do not fit: 1\)"):
        build("notes", tmp_path / "notes.csv", metamap=tmp_path / "out.mmi")
