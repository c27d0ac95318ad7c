"""The concept engine's results as tables for people."""

from collections.abc import Mapping, Sequence
from typing import Any

from tabulate import tabulate

from caue_ehr.concepts.mention import Mention
from caue_ehr.concepts.quantities import Quantity
from caue_ehr.concepts.reading import Reading

FLAGS = ("negated", "uncertain", "family")


def reading_text(reading: Reading) -> str:
    mentions = [
        (_span(m), _shown(m.text), _shown(m.concept_id), _shown(m.name), m.section, _flags(m)) for m in reading.mentions
    ]
    quantities = [(_span(quantity), _shown(quantity.text), quantity.kind) for quantity in reading.quantities]
    relations = [(_shown(link.source.text), link.kind, _shown(link.target.text)) for link in reading.relations]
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


def _flags(mention: Mention) -> str:
    return " ".join(flag for flag in FLAGS if getattr(mention, flag))


def _shown(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())
