"""What `caue screen` and `caue_ehr.screen` return."""

import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tabulate import tabulate

from caue_ehr.cohorts.population import Population
from caue_ehr.cohorts.review_table import times_as_text
from caue_ehr.corpus.reader import upgrade_advice
from caue_ehr.criteria.answer_summary import time_in_words
from caue_ehr.criteria.criterion import At, Criterion, Inquiry, Negation, PersonCriterion, terms_in
from caue_ehr.criteria.moments import FAILED, MET, UNKNOWN
from caue_ehr.ingest.review_columns import MEETS, NAMES_VERDICTS, NOTE_TIME, VERDICT, plain_header
from caue_ehr.ingest.verdicts import VERDICTS
from caue_ehr.screening.grounds import Grounds
from caue_ehr.screening.protocol import Eligibility
from caue_ehr.screening.trial_criteria import TrialCriterion, read_trial
from caue_ehr.search.result_files import as_review_file
from caue_ehr.storage.outputs import NewFolderOutput
from caue_ehr.storage.sheets import write_csv, write_sheet
from caue_ehr.text.pieces import Ints
from caue_ehr.text.terminal import printable

if TYPE_CHECKING:
    import pandas as pd

UNREAD = MET + 1
ANSWERS = pa.array(["not met", "unknown", "met", "unread"])
STANDINGS = pa.array(["ruled out", "possible", "eligible"])
"""Both are by FAILED, UNKNOWN and MET."""
RULED_OUT_SHOWN = 1_000
PATIENTS_AT_ONCE = 10_000
CRITERIA_FILE, ANSWERS_FILE, WORKBOOK_FILE = "criteria.txt", "answers.csv", "screening.xlsx"


class Screening:
    """Every patient's answer to each criterion of a trial."""

    def __init__(self, population: Population, protocol: Eligibility, at: At) -> None:
        trial = read_trial(protocol, population.questions.lookup)
        self._population, self._trial, self._at = population, trial, at
        corpus, self.criteria = population.corpus, trial.criteria
        self._trees = {
            number: trees for number, trees in trial.trees.items() if corpus.manifest.facts or not _needs_facts(*trees)
        }
        is_exclusion_C = np.array([criterion.kind == "exclusion" for criterion in self.criteria])
        # As steps that all hold for an eligible patient, so that "first" is when the patient first was.
        steps = [
            Negation("", tree) if is_exclusion_C[number - 1] else tree
            for number, trees in self._trees.items()
            for tree in trees
        ]
        anyone = PersonCriterion("", "sex", "")
        self._answer = population.questions.judge(Inquiry(tuple(steps or [anyone]), at))
        self._answer_CP = np.full((len(self.criteria), len(population.ids)), UNREAD, np.int8)
        self._answer_CP[[number - 1 for number in trial.trees]] = UNKNOWN
        for place, number in enumerate(self._trees):
            sides = self._answer.step_SP[2 * place : 2 * place + 2]
            sure, possible = MET - sides if is_exclusion_C[number - 1] else sides
            self._answer_CP[number - 1] = np.select([sure == MET, possible == FAILED], [MET, FAILED], UNKNOWN)
        is_read_C = np.array([criterion.unread is None for criterion in self.criteria])
        self._passes_RP = np.where(is_exclusion_C[:, None], MET - self._answer_CP, self._answer_CP)[is_read_C]
        """For the criteria that were read, MET is good for the patient."""
        self._standing_P = self._passes_RP.min(axis=0, initial=MET if is_read_C.any() else UNKNOWN)
        self._is_inclusion_R = ~is_exclusion_C[is_read_C]

    @property
    def patient_ids(self) -> list[str]:
        """The eligible: they meet each inclusion and no exclusion that was read, and none is unknown."""
        return list(self._population.ids.filter(self._standing_P == MET).to_pylist())

    @property
    def answers(self) -> "pd.DataFrame":
        """The rows of answers.csv."""
        return pa.concat_tables(self._answer_tables()).to_pandas()

    @property
    def costs(self) -> "pd.DataFrame":
        """The workbook's sheet of criteria."""
        return self._costs.to_pandas()

    def to_pandas(self) -> "pd.DataFrame":
        """The workbook's sheet of patients."""
        return self._ranked.to_pandas()

    def save(self, folder: Path | str) -> None:
        """Writes criteria.txt, answers.csv and screening.xlsx to a new folder."""
        with NewFolderOutput(Path(folder), [self._population.corpus.folder]).staged() as result:
            (result.local / CRITERIA_FILE).write_text(str(self._trial), "utf-8")
            write_csv(self._answer_tables(), result.local / ANSWERS_FILE)
            write_sheet(self._ranked, result.local / WORKBOOK_FILE, {VERDICT.name: VERDICTS}, {"Criteria": self._costs})

    def answers_to(self, criterion: TrialCriterion) -> dict[str, str]:
        """By patient."""
        answers = ANSWERS.take(self._answer_CP[criterion.number - 1])
        return dict(zip(self._population.ids.to_pylist(), answers.to_pylist(), strict=True))

    @cached_property
    def _grounds(self) -> dict[int, tuple[pa.Array, pa.Array]]:
        grounds = Grounds(self._answer, self._population.questions.scan, self._population.corpus.patients)
        return {number: grounds.of(*trees) for number, trees in self._trees.items()}

    def _answer_tables(self) -> Iterator[pa.Table]:
        ids, count = self._population.ids, len(self.criteria)
        nothing = pa.nulls(len(ids), pa.string())
        grounds = [self._grounds.get(criterion.number, (nothing, nothing)) for criterion in self.criteria]
        for start in range(0, len(ids), PATIENTS_AT_ONCE):
            size = min(PATIENTS_AT_ONCE, len(ids) - start)
            patient, criterion = np.divmod(np.arange(size * count), count)
            evidence, note_ids = (
                pa.concat_arrays([column.slice(start, size) for column in columns]).take(criterion * size + patient)
                for columns in zip(*grounds, strict=True)
            )
            columns = {"patient_id": ids.take(start + patient), "criterion": criterion + 1}
            columns["answer"] = ANSWERS.take(self._answer_CP[criterion, start + patient])
            yield pa.table(columns | {"evidence": evidence, "note_id": note_ids})

    def _count(self, truth: int) -> Ints:
        return np.asarray((self._passes_RP == truth).sum(axis=0))

    @cached_property
    def _ranked(self) -> pa.Table:
        """Fewest criteria against first, then most inclusions met, then fewest unknown."""
        against, unknown = self._count(FAILED), self._count(UNKNOWN)
        rows = np.lexsort((unknown, -(self._passes_RP[self._is_inclusion_R] == MET).sum(axis=0), against))
        rows = rows[: (against == 0).sum() + RULED_OUT_SHOWN]
        patients = self._population.corpus.patients.take(rows)
        times, own_times = map(times_as_text, (self._answer.times.take(rows), patients["index_time"]))
        columns = {
            "patient_id": patients["patient_id"],
            "subject_id": patients["subject_id"],
            "index_time": times,
            VERDICT.name: pa.nulls(len(rows), pa.string()),
            MEETS.name: pc.if_else(self._standing_P[rows] == MET, "yes", "no"),
            "rank": np.arange(1, len(rows) + 1),
            "standing": STANDINGS.take(self._standing_P[rows]),
            "against": self._listed(FAILED, rows),
            "unknown": self._listed(UNKNOWN, rows),
        }
        for criterion in self.criteria:
            columns[_header(criterion)] = ANSWERS.take(self._answer_CP[criterion.number - 1, rows])
            if criterion.number in self._grounds:
                columns[f"criterion_{criterion.number}_sentence"] = self._grounds[criterion.number][0].take(rows)
        columns[NOTE_TIME.name] = pc.if_else(pc.equal(times, own_times).fill_null(False), None, times)
        return as_review_file(pa.table(columns), self._population.ids)

    def _listed(self, truth: int, rows: Ints) -> pa.Array:
        """With "#", since a bare 1 would pass for a verdict."""
        names = np.array([f"#{number}" for number in self._trial.trees], str)
        return pa.array(
            [" ".join(names[is_so]) or None for is_so in (self._passes_RP[:, rows] == truth).T], pa.string()
        )

    @cached_property
    def _costs(self) -> pa.Table:
        """The criteria that rule out the most patients come first."""
        is_alone = self._count(FAILED) == 1
        counts = {
            number: [int(flags.sum()) for flags in (passes == FAILED, (passes == FAILED) & is_alone, passes == UNKNOWN)]
            for number, passes in zip(self._trial.trees, self._passes_RP, strict=True)
        }
        rows = [
            {"criterion": criterion.number, "kind": criterion.kind, "text": criterion.text[:2_000]}
            | dict(zip(("rules_out", "alone", "unknown"), counts.get(criterion.number, [None] * 3), strict=True))
            | {name: getattr(criterion, name) for name in ("where", "unknown_if", "unread")}
            for criterion in sorted(self.criteria, key=lambda criterion: -counts.get(criterion.number, [-1])[0])
        ]
        return pa.Table.from_pylist(rows)

    @property
    def _notices(self) -> list[str]:
        corpus, notices = self._population.corpus, list(self._answer.notices)
        if len(self._trees) < len(self._trial.trees):
            notices.append(f"This corpus has no values or dates, so those are unknown. {upgrade_advice(corpus.folder)}")
        is_undated = corpus.patients["last_note_time"].null_count == len(corpus.patients)
        if is_undated and any(term.is_timed for trees in self._trees.values() for term in terms_in(*trees)):
            notices.append("No note has a date, so whether a thing lies in a window is unknown.")
        elif not is_undated:
            notices.append(f"Each patient is judged {time_in_words(self._at)}.")
        return notices

    def document(self) -> dict[str, Any]:
        counts = np.bincount(self._standing_P, minlength=len(STANDINGS)).tolist()
        costs = {
            row["criterion"]: row
            for row in self._costs.select(["criterion", "rules_out", "alone", "unknown"]).to_pylist()
        }
        return {
            "patients": dict(zip(STANDINGS.to_pylist(), counts, strict=True)),
            "at": str(self._at),
            "criteria": [asdict(criterion) | costs[criterion.number] for criterion in self.criteria],
            "notices": self._notices,
        }

    def __str__(self) -> str:
        def short(text: str) -> str:
            return textwrap.shorten(text, 70, placeholder="…")

        rows = [
            (row["criterion"], row["kind"], short(row["text"]), row["rules_out"], row["alone"], row["unknown"])
            for row in self._costs.to_pylist()
            if not row["unread"]
        ]
        headers = ["", "", "Criterion", "Rules out", "Alone", "Unknown"]
        lines = [*tabulate(rows, headers, intfmt=",", disable_numparse=[2]).splitlines(), ""] if rows else []
        if unread := [criterion for criterion in self.criteria if criterion.unread]:
            lines += [
                "Left for a person:",
                *(f"  {one.number}. {short(one.text)}  ({one.unread})" for one in unread),
                "",
            ]
        out, possible, eligible = self.document()["patients"].values()
        lines += [
            f"Read {len(rows)} of {len(self.criteria)} criteria. By those, of {len(self._standing_P):,} patients: "
            f"{eligible:,} eligible, {possible:,} possible, {out:,} ruled out."
        ]
        return printable([*lines, *self._notices])


def _needs_facts(*trees: Criterion) -> bool:
    return any(term.needs_facts for term in terms_in(*trees))


def _header(criterion: TrialCriterion) -> str:
    """A header that speaks of a decision would be taken for one of verdicts when the file is read again."""
    name, words = f"{criterion.kind} {criterion.number}", textwrap.shorten(criterion.text, 60, placeholder="…")
    return name if NAMES_VERDICTS.search(plain_header(words)) else f"{name}: {words}"
