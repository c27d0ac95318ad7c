"""What a reader must know before trusting the figures."""

from collections.abc import Iterator, Sequence

from caue_ehr.corpus.reader import Corpus
from caue_ehr.evaluate.alignment import trained_among
from caue_ehr.evaluate.metrics import OUTCOMES, SAME_PERIOD
from caue_ehr.evaluate.tasks import Tasks
from caue_ehr.storage.embeddings import Embeddings

SYNTHETIC = "The data is synthetic. These figures say nothing about real notes."
NO_PREDICTION = (
    "The same-period label is no prediction: it describes the notes' own period, and they may state it. "
    "Its figures say how well the vectors reflect that."
)


def caveats(corpus: Corpus, tasks: Tasks, runs: Sequence[Embeddings]) -> list[str]:
    """The warnings that go with an evaluation."""
    return [
        *([SYNTHETIC] if corpus.synthetic else []),
        *timing(tasks, runs),
        *training(tasks, runs),
        *omissions(corpus, tasks),
    ]


def timing(tasks: Tasks, runs: Sequence[Embeddings]) -> Iterator[str]:
    names = {outcome.name for outcome in tasks.outcomes}
    if SAME_PERIOD in names:
        yield NO_PREDICTION
    if names - {SAME_PERIOD} and (foreign := dict.fromkeys(run.name for run in runs if not run.corpus_fingerprint)):
        yield (
            f"Made by another tool: {', '.join(foreign)}. Such vectors predict only if they too were computed from "
            "the notes before each index time."
        )


def training(tasks: Tasks, runs: Sequence[Embeddings]) -> Iterator[str]:
    trained_on = {run.name: trained_among(run, tasks.cohort.patients) for run in runs}
    scored = tasks.cohort.scored
    seen = {name: int((mask & scored).sum()) for name, mask in trained_on.items() if mask is not None}
    if tasks.cohort.split:
        for name in trained_on:
            if name not in seen:
                yield f"{name} does not record whether test patients shaped it."
            elif seen[name]:
                yield (
                    f"{seen[name]:,} of the {scored.sum():,} test patients shaped {name}: it was trained on their "
                    "subjects' notes. Train it with the same --split."
                )
    elif shaped := [name for name, count in seen.items() if count]:
        has_held_out = any(seen[name] < scored.sum() for name in shaped)
        advice = "pass --held-out" if has_held_out else "train and evaluate with --split"
        yield f"Scored patients' notes, but no labels, shaped {', '.join(shaped)}. To score new patients, {advice}."


def omissions(corpus: Corpus, tasks: Tasks) -> Iterator[str]:
    cohort = tasks.cohort
    if unembedded := len(corpus.patients) - len(cohort.patients):
        yield f"Left out for all runs, because one has no vector for them: {unembedded:,} patients."
    if (tasks.phenotype or tasks.similarity) and (unlabelled := (cohort.scored & ~cohort.labelled).sum()):
        yield f"Left out of phenotype and similarity, because they have no label: {unlabelled:,} patients."
    for outcome in tasks.outcomes:
        if unknown := (cohort.scored & ~outcome.known).sum():
            yield f"{OUTCOMES[outcome.name]} is unknown, and not scored, for {unknown:,} patients."
    for title, reason in tasks.left_out.items():
        yield f"{title} is not scored: {reason}."
