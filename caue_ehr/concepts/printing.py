"""The concept engine's results as tables for people."""

from collections.abc import Mapping, Sequence
from typing import Any

from tabulate import tabulate

from caue_ehr.concepts.mention import Mention
from caue_ehr.concepts.quantities import Quantity
from caue_ehr.concepts.reading import Reading


def reading_text(reading: Reading, text: str) -> str:
    mentions = [
        (_span(m), one_line(m.text), one_line(m.concept_id), one_line(m.name), m.section, _flags(m, text))
        for m in reading.mentions
    ]
    quantities = [(_span(quantity), one_line(quantity.text), quantity.kind) for quantity in reading.quantities]
    relations = [(one_line(link.source.text), link.kind, one_line(link.target.text)) for link in reading.relations]
    tables: dict[tuple[str, ...], Sequence[Sequence[str | None]]] = {
        ("span", "text", "concept", "name", "section", "flags"): mentions,
        ("span", "text", "quantity"): quantities,
        ("mention", "relation", "to"): relations,
    }
    printed = [tabulate(rows, headers, disable_numparse=True) for headers, rows in tables.items() if rows]
    return "\n\n".join(printed) or "Nothing found."


def scores_text(scores: Mapping[str, Any]) -> str:
    parts = {"all": scores, "unseen in training": scores["unseen"]}
    parts |= {f"level {level}": part for level, part in scores["levels"].items()}
    columns = ["mentions", "share", "accuracy", "lenient"]
    rows = [(name, *(part[column] for column in columns)) for name, part in parts.items()]
    return "\n".join(
        [
            tabulate(rows, ["", *columns], floatfmt=".3f"),
            "\n95% interval of the accuracy, over documents: {:.3f} to {:.3f}".format(*scores["interval"]),
            "Tagging raw text: precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}".format(**scores["tagging"]),
            "Linking by greatest overlap with the tagger: accuracy {overlap_accuracy:.3f}".format(**scores["tagging"]),
        ]
    )


def _span(found: Mention | Quantity) -> str:
    return f"{found.start}-{found.end}"


def _flags(mention: Mention, text: str) -> str:
    return ", ".join(f'{cue.flag} by "{one_line(text[cue.start : cue.end])}"' for cue in mention.cues)


def one_line(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())
