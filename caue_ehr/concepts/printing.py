"""The concept engine's results as tables for people."""

from collections.abc import Mapping, Sequence
from typing import Any

from tabulate import tabulate

from caue_ehr.concepts.facts.fact import Fact
from caue_ehr.concepts.mention import Mention
from caue_ehr.concepts.reading import Reading


def reading_text(reading: Reading, text: str) -> str:
    mentions = [
        (
            _span(m),
            one_line(m.text),
            one_line(m.concept_id),
            one_line(m.name),
            m.section,
            _confidence(m),
            _flags(m, text),
        )
        for m in reading.mentions
    ]
    facts = [(_span(own), one_line(own.name), own.status, _amount(own), _days(own)) for own in reading.facts]
    relations = [
        (one_line(link.source.text), link.kind, one_line(link.target.text))
        for link in reading.relations
        if link.kind in ("treats", "time")
    ]
    tables: dict[tuple[str, ...], Sequence[Sequence[str | None]]] = {
        ("span", "text", "concept", "name", "section", "sure", "flags"): mentions,
        ("span", "fact", "status", "amount", "when"): facts,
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


def _span(found: Mention | Fact) -> str:
    return f"{found.start}-{found.end}"


def _amount(fact: Fact) -> str:
    low, high = (None if side is None else f"{side:.10g}" for side in (fact.low, fact.high))
    bound = f"{'<' if low is None else '>'}{'' if fact.exclusive else '='} {low or high}"
    size = low if low == high else f"{low} to {high}" if low and high else bound
    unit = None if fact.unit == "1" else f"({fact.unit})" if fact.unit_inferred else fact.unit
    often = "as needed" if fact.as_needed else fact.per_day and f"{fact.per_day:.3g} a day"
    parts = " ".join(filter(None, (size, unit))), fact.route, often, fact.days and f"for {fact.days:g} days"
    return one_line(", ".join(part for part in parts if part))


def _days(fact: Fact) -> str:
    return " to ".join(dict.fromkeys(str(day) for day in (fact.first_day, fact.last_day) if day))


def _confidence(mention: Mention) -> str:
    """Rounded down, so that nothing is shown as certain."""
    return "" if mention.confidence is None else f"{min(int(100 * mention.confidence), 99)}%"


def _flags(mention: Mention, text: str) -> str:
    return ", ".join(f'{cue.flag} by "{one_line(text[cue.start : cue.end])}"' for cue in mention.cues)


def one_line(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())
