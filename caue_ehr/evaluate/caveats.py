"""What a reader must know before trusting the figures."""

from collections.abc import Iterator, Mapping

from caue_ehr.corpus.reader import Corpus
from caue_ehr.evaluate.metrics import OUTCOMES
from caue_ehr.evaluate.scored_patients import Mask
from caue_ehr.evaluate.tasks import Tasks

SYNTHETIC = "The data is synthetic. These figures say nothing about real notes."


def caveats(corpus: Corpus, tasks: Tasks, trained_on: Mapping[str, Mask | None]) -> list[str]:
    """The warnings that go with an evaluation.

    `trained_on` has, for each run that records it, which of the cohort's patients shaped the model.
    """
    return [
        *([SYNTHETIC] if corpus.synthetic else []),
        *leaks(corpus, tasks),
        *training(tasks, trained_on),
        *omissions(corpus, tasks),
    ]


def leaks_mortality(corpus: Corpus) -> bool:
    return corpus.manifest.has_discharge_summaries


def leaks(corpus: Corpus, tasks: Tasks) -> Iterator[str]:
    for outcome in tasks.outcomes:
        if outcome.name == "mortality" and leaks_mortality(corpus):
            yield (
                "Mortality leaks: the corpus holds discharge summaries, which say who died. "
                "To predict death, build the corpus of the first 48 ICU hours."
            )
        elif corpus.patients["index_time"].null_count:
            yield (
                f"{OUTCOMES[outcome.name]} may leak: without index times, notes written after the outcome can give "
                "it away. Build the corpus with --cohort."
            )


def training(tasks: Tasks, trained_on: Mapping[str, Mask | None]) -> Iterator[str]:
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
