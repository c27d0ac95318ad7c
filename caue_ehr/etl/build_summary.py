"""What `caue build` prints."""

from collections.abc import Mapping

from tabulate import tabulate

from caue_ehr.corpus.manifest import CorpusManifest

HEADINGS = {
    "notes": "Notes",
    "vocabulary": "Distinct tokens",
    "tokens": "Tokens",
    "tokens_max": "Tokens in a note, most",
    "tokens_median": "Tokens in a note, median",
    "tokens_min": "Tokens in a note, fewest",
    "patients": "Patients",
    "subjects": "People",
    "mean_age": "Mean age",
    "female_share": "Female share",
    "deaths": "Deaths",
    "labels": "Distinct labels",
    "labelled_patients": "Patients with a label",
    "mentions": "Concept mentions",
    "concepts": "Distinct concepts",
    "concept_types": "Concept types",
}
FACT_HEADINGS = {
    "facts": "Facts",
    "values": "Facts with a value",
    "doses": "Facts with a dose",
    "dated": "Facts with a date",
    "coded": "Facts from coded rows",
}


def summary_text(manifest: CorpusManifest, output: str) -> str:
    figures = {heading: getattr(manifest.statistics, name) for name, heading in HEADINGS.items()}
    figures |= {heading: getattr(manifest.facts, name, None) for name, heading in FACT_HEADINGS.items()}
    statistics = {heading: value for heading, value in figures.items() if value is not None}
    parts = [
        _table("Synthetic corpus" if manifest.synthetic else "Corpus", statistics),
        _table("Dropped", manifest.dropped) if manifest.dropped else "Nothing was dropped.",
        *([_table("Converted to plain text", manifest.converted)] if manifest.converted else []),
        *manifest.notices,
        f"Written to {output}",
    ]
    return "\n\n".join(parts)


def _table(title: str, figures: Mapping[str, float]) -> str:
    rows = [(name, f"{value:,.0f}" if value == int(value) else f"{value:,.2f}") for name, value in figures.items()]
    return tabulate(rows, [title, ""], colalign=["left", "right"], disable_numparse=True)
