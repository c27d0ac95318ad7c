"""Table 1: the corpus, beside the counts that a build from the real data should come close to."""

from collections.abc import Iterator

from caue_ehr.corpus.reader import Corpus
from caue_ehr.evaluate.paper.published_figures import MIMIC_III, published_for
from caue_ehr.evaluate.paper.render import Cell, Table
from caue_ehr.ingest.source_rows import Dropped

STATISTICS = {
    "notes": "Notes",
    "vocabulary": "Vocabulary",
    "tokens_max": "Tokens in the longest note",
    "tokens_median": "Tokens in the median note",
    "tokens_min": "Tokens in the shortest note",
    "patients": "Patients",
    "subjects": "Subjects",
    "mean_age": "Mean age",
    "female_share": "Share female",
    "labels": "Labels",
    "mentions": "Concept mentions",
    "concept_types": "Concept types",
}
CHECKED = ("notes", "patients", "mean_age", "female_share", "labels")
"""The others depend on the tokenizer and the concept tagger, so they may well differ."""
CLOSE = 0.05

Count = tuple[str, float, float | None, bool]
"""A name, our figure, the published one, and whether the two should agree."""


def corpus_table(corpus: Corpus, mortality_corpus: Corpus | None, notes: list[str]) -> Table:
    counts = list(_statistics(corpus))
    if published_for(corpus) is MIMIC_III:
        counts += _mimic_funnel(corpus)
    if mortality_corpus:
        ours = mortality_corpus.manifest.statistics
        counts += [
            (f"Mortality corpus: {name}", getattr(ours, name), None, False) for name in ("patients", "notes", "deaths")
        ]
        if published_for(mortality_corpus) is MIMIC_III:
            counts += _mimic_funnel(mortality_corpus)

    if all(published is None for _, _, published, _ in counts):
        return Table(1, "The corpus", ["Statistic", "Value"], [[name, value] for name, value, _, _ in counts], notes)
    rows: list[list[Cell]] = [
        [name, value, published, _verdict(value, published) if checked and published else None]
        for name, value, published, checked in counts
    ]
    sources = (
        "Published counts are from the paper, the data set's documentation and mimic3-benchmarks. "
        f'"close" is within {CLOSE:.0%}. The benchmark also requires charted events, so it has slightly fewer stays.'
    )
    return Table(1, "The corpus", ["Statistic", "Value", "Published", "Check"], rows, [*notes, sources])


def _statistics(corpus: Corpus) -> Iterator[Count]:
    published = published_for(corpus)
    for key, name in STATISTICS.items():
        if (value := getattr(corpus.manifest.statistics, key)) is not None:
            yield name, value, published.statistics.get(key) if published else None, key in CHECKED


def _mimic_funnel(corpus: Corpus) -> Iterator[Count]:
    statistics, dropped = corpus.manifest.statistics, corpus.manifest.dropped

    def before(*reasons: Dropped) -> int:
        return int(statistics.patients + sum(dropped.get(reason, 0) for reason in (Dropped.NO_NOTE, *reasons)))

    if corpus.manifest.settings.mimic.cohort == "admissions":
        yield "Admissions read", before(Dropped.UNDER_AGE, Dropped.NO_SUBJECT), 58_976, True
    else:
        yield "Admissions with one ICU stay, no transfer", before(Dropped.SHORT_STAY, Dropped.UNDER_AGE), 50_186, True
        yield "Of those, adults", before(Dropped.SHORT_STAY), 42_276, True
        yield "Of those, with 48 ICU hours", before(), 21_139, True
        yield "Deaths among those with a note", statistics.deaths or 0, 2797, True


def _verdict(value: float, published: float) -> str:
    if value == published:
        return "equal"
    gap = value / published - 1
    return f"{'close' if abs(gap) <= CLOSE else 'DIFFERS'} ({gap:+.1%})"
