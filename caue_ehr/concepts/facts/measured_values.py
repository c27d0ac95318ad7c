"""The patient's own results: which number belongs to which measure."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from caue_ehr.concepts.facts.fact import Detail
from caue_ehr.concepts.facts.fact_status import FactStatus
from caue_ehr.concepts.facts.measure_names import FULL, LATER, SHORT, UNLISTED, MeasureName, MeasureNames
from caue_ehr.concepts.facts.measures import Measure, is_count
from caue_ehr.concepts.facts.numerals import DIGITS, NUMBER, Amount, AmountReader, Page, number
from caue_ehr.concepts.facts.result_amounts import CLOSES, Item, ResultAmounts
from caue_ehr.concepts.facts.value_context import ValueContext
from caue_ehr.concepts.facts.value_wording import FAR_LEAD, FAR_ON, GOES_ON, JOINS, JUDGED, LEAD, ROW, TIGHT, lead_of

MAX_LEAD, MAX_JOINT, BESIDE = 160, 50, 25  # In characters
MAX_LISTED = 20

_NUMBER_START = re.compile(rf"(?<![\w.,/-])(?:[<>] ?)?{NUMBER}")
_DATED = re.compile(r"\b(?:since|on|until|date|dated|dos):? $")
_BEFORE_NAME = re.compile(r"[ -]?(?:of |plus |\+ ?-?)?")
_CLASS_FIRST = re.compile(r"class (?=(?:iv|i{1,3})(?:[-/](?:iv|i{1,3}))? $)")
_ONLY_AIMED = re.compile(
    r" ?(?:\(|(?:is|as|was) (?:the |our |a |his |her )?)(?:goal|target)\b(?![\s:]*(?:is |of |[a-z]+ )?[<>\d≤≥bl])"
)
_IN_FLUID = re.compile(
    r" (?:in|on) (?:the |his |her )?(?:(?P<urine>urine|urinalysis)|(?P<csf>csf|cerebrospinal)"
    r"|(?P<other>ascitic|pleural|synovial))"
)
_REPORTED = {"urine": "dipstick", "csf": "tap"}
"""The trait of the measures that each fluid's report has."""
_FOR = re.compile(r"(?<!significant )(?<!notable )(?<!remarkable )\bfor (?:an? |any )?$")
_FROM = re.compile(rf" from ({DIGITS})")
_ALSO_UNITS = ("hr", "k", "t", "p", "r", "mg")


class OwnResult(NamedTuple):
    detail: Detail
    measure: Measure
    normal: tuple[float, float] | None
    """The range that the note gives as normal."""
    of_baby: bool
    """Then it is the patient's only if the patient is one."""


class ValueWalk:
    """One pass over a batch's names."""

    def __init__(self, page: Page, table: MeasureNames, amounts: AmountReader, names: list[MeasureName]) -> None:
        self._text, self._written, self._table = page.text, page.written, table
        self._units, self._amounts = amounts, ResultAmounts(page, amounts)
        self._names = list(self._without_synonyms(names))
        self._context = ValueContext(page.text)
        self._results: list[OwnResult] = []
        self._read_to = -BESIDE - 1
        self._beside: MeasureName | None = None
        self._next_start = 0
        """The name after this one, and the start of the next that stands before its number, or else the text's end."""

    def _without_synonyms(self, names: list[MeasureName]) -> Iterator[MeasureName]:
        """Join "blood urea nitrogen (BUN)" into one name."""
        last = None
        for name in names:
            if last and name.start - last.end <= 3 and self._text[last.end : name.start].strip(" ") in ("(", "["):
                closed = self._text.startswith((")", "]"), name.end)
                if last.measures == name.measures or (closed and UNLISTED in (*last.measures, *name.measures)):
                    last = (name if last.measures == (UNLISTED,) else last)._replace(start=last.start, end=name.end)
                    continue
            if last:
                yield last
            last = name
        if last:
            yield last

    def results(self) -> list[OwnResult]:
        names, text = self._names, self._text
        next_starts, start = [], len(text)
        for name in reversed(names):
            next_starts.append(min(start, name.text_end))
            start = start if name.uses == LATER else name.start
        listed: list[MeasureName] = []
        joints: list[str | None] = []
        for name, self._beside, self._next_start in zip(names, [*names[1:], None], next_starts[::-1], strict=False):
            if name.start < self._read_to:
                continue
            if self._read_to < name.text_start:
                self._read_to = -BESIDE - 1
            if "anywhere" in name.measures[0].traits:
                is_done = self._read_anywhere(name) or name.uses == SHORT
            else:
                is_done = bool(name.uses & LATER) and (self._read_backward(name) or name.uses == LATER)
            if not is_done:
                is_near = self._next_start < min(name.end + MAX_JOINT, name.text_end) and len(listed) < MAX_LISTED
                if is_near and (joint := JOINS.fullmatch(text, name.end, self._next_start)):
                    listed.append(name)
                    joints.append(joint.lastgroup)
                    continue
                if not (listed and self._read_list([*listed, name], joints)):
                    self._read_forward(name)
            listed, joints = [], []
        return self._results

    def _read_backward(self, name: MeasureName) -> bool:
        """Read a number before its name: "94% O2 sat", "30 pack-years"."""
        text, measure = self._text, name.measures[0]
        start = max(self._read_to, name.start - BESIDE, name.text_start)
        if "scale" in measure.traits and (found := _CLASS_FIRST.search(text, start, name.start)):
            amount = self._amounts.amount(measure, found.end(), name.start)
            return bool(amount and self._keep(name, measure, amount))
        if not name.after_number or self._has_own_number(name):
            return False
        for found in _NUMBER_START.finditer(text, start, name.start):
            amount = self._amounts.amount(measure, found.start(), name.start)
            if not amount or not _BEFORE_NAME.fullmatch(text, amount.end, name.start):
                continue
            self._context.move(name.sentence_start, name.text_start, amount.start)
            if amount.unit is None and measure.unit == "%" and "body" not in measure.traits:  # "44 segs, 34 lymphs"
                unit = None if amount.size > 100 else "/uL" if self._context.fluid else "%"
                return self._keep(name, measure, amount._replace(unit=unit), is_inferred=bool(unit))
            # "10-20 WBCs" are never of the blood, while "312,000 platelets" are.
            is_precise = amount.low == amount.high and (amount.size >= 2100 or amount.size % 1)
            is_counted = measure.unit[0] == "{" or (is_count(measure.unit) and (self._context.fluid or is_precise))
            return bool(amount.unit or is_counted) and self._keep(name, measure, amount)
        return False

    def _has_own_number(self, name: MeasureName) -> bool:
        tight = name.uses != LATER and TIGHT.match(self._text, name.end, name.text_end)
        return bool(tight and self._text[tight.end()].isdigit() and self._text[name.end] != "\n")

    def _read_anywhere(self, name: MeasureName) -> bool:
        """Read each "7/10" of the sentence."""
        text, measure, count = self._text, name.measures[0], len(self._results)
        limit = min(name.sentence_end, name.end + MAX_LEAD)
        for found in _NUMBER_START.finditer(text, max(self._read_to, name.sentence_start, name.start - 40), limit):
            amount = self._amounts.amount(measure, found.start(), limit) if found.start() >= self._read_to else None
            if amount and amount.unit and not _DATED.search(text, max(name.text_start, amount.start - 8), amount.start):
                self._keep(name, measure, amount)
        return len(self._results) > count

    def _lead_end(self, name: MeasureName) -> int | None:
        """Where the name's number would start."""
        limit = min(name.end + MAX_LEAD, self._next_start)
        found = LEAD.match(self._text, name.end, limit)
        if not found or (end := found.end()) == limit:
            return None
        return end - 3 if self._text.startswith(("at least ", "at most "), end - 3) else end

    def _read_forward(self, name: MeasureName) -> None:
        count = len(self._results)
        if (at := self._lead_end(name)) is None:
            return
        if not self._read_from(name, at) and name.uses & FULL and name.measures[0].unit not in ("kg", "cm", ""):
            far = FAR_LEAD.match(self._text, name.end, min(self._next_start, name.sentence_end))
            if far and far.end() > at and (item := self._amounts.item(name.measures, far.end(), name.text_end)):
                is_judged = far[0].endswith(JUDGED) and name.measures[0] is not UNLISTED
                if is_judged or len(item) > 1 or self._has_unit(far.end(), name):
                    self._read_from(name, far.end())
        if len(self._results) > count + len(name.measures):
            self._share_unit(count)

    def _has_unit(self, at: int, name: MeasureName) -> bool:
        amount = self._units.at(self._text, at, name.text_end)
        return bool(amount and amount.unit not in (None, "%"))

    def _read_from(self, name: MeasureName, at: int) -> bool:
        """Read the name's results. False if no amount starts here."""
        words = self._text[name.end : at]
        lead = lead_of(words)
        if not (item := self._amounts.item(name.measures, at, name.text_end, lead.is_trend)):
            return False
        first = item[0][1]
        # "In the 140s", "in the 2 range" and "down 10.9 from 17.3" are results after all.
        is_vague = first.low != first.high or self._text.startswith(" range", first.end)
        is_change = lead.stops_short and len(item) == 1
        is_change &= not (is_vague if words.endswith("the ") else _is_trend(self._text, first))
        if is_change or self._is_no_name(name):
            return True
        if item[-1][1].unit is None and not self._needs_no_unit(name, words, item):
            return True
        item, count, is_earlier = self._as_in_a_table(name, words, item), len(self._results), lead.is_earlier
        while item and len(self._results) < count + MAX_LISTED:
            kept = [self._keep(name, measure, amount, is_earlier) for measure, amount in item]
            self._context.earlier = False
            if not all(kept):
                break
            item, is_earlier = self._later_item(name)
            item = item or self._far_item(name)
        return True

    def _is_no_name(self, name: MeasureName) -> bool:
        """The "hr" of "24 hr" and of "mL/hr" is none, and "Pt" is the patient."""
        text, start = self._text, name.start
        if not 0 < name.end - start <= 3:
            return False
        if self._written[start : name.end] == "Pt" or (text[start - 1] in "/'." and text[start - 2].isalpha()):
            return True
        follows_number = text[start - 1] == " " and text[start - 2].isdigit() and start - self._read_to > BESIDE
        return follows_number and text[start : name.end] in _ALSO_UNITS

    def _needs_no_unit(self, name: MeasureName, words: str, item: Item) -> bool:
        """Whether a bare number is this name's result."""
        (measure, first), last = item[0], item[-1][1]
        is_unlisted = measure is UNLISTED
        if is_unlisted and "level" not in words and "trough" not in words:
            # In a row of results, "ESR 6, aldolase 3.9" is one too, and "ESR 6, echo 2007" is not.
            is_in_a_row = name.start - self._read_to <= len(", and ") and not words.strip()
            if not (is_in_a_row and first.size % 1):
                return False
        if name.uses & SHORT:
            is_beside = name.start - self._read_to <= BESIDE or (
                self._next_start < min(name.text_end, last.end + BESIDE // 2)
            )
            if not (is_beside or len(item) > 1 or "." in self._text[first.start : first.end]):
                return False
        is_also_drug = "given" in measure.traits or name.uses & SHORT or is_unlisted
        if name.in_drug_list and is_also_drug and "body" not in measure.traits:
            return False
        is_loose = is_unlisted or lead_of(words).is_loose or self._text[first.start].isalpha()
        return not is_loose or self._closes(last, name)

    def _closes(self, amount: Amount, name: MeasureName) -> bool:
        """Whether nothing follows that the number could count."""
        beside = self._beside
        if (
            beside
            and amount.end <= beside.start <= min(amount.end + 1, name.text_end)
            and beside.measures != name.measures
        ):
            return not beside.uses & LATER or self._has_own_number(beside)
        return bool(CLOSES.match(self._text, amount.end, name.text_end))

    def _as_in_a_table(self, name: MeasureName, words: str, item: Item) -> Item:
        """With what a table puts before the result: its range, its unit, or a minus that is no dash."""
        measure, first = item[0]
        if first.low != first.high and (cell := self._amounts.next_cell(first.end, name.text_end)) > first.end + 1:
            later = self._amounts.item(name.measures, cell, name.text_end)
            return [(own, amount._replace(unit=amount.unit or first.unit)) for own, amount in later] or item
        if first.unit is None and "(" in words:
            unit = self._units.unit_at(self._text, name.end + words.index("(") + 1, first.start)[0]
            if unit and self._text[first.start - 1] != "(" and measure.takes(unit, first.size):
                return [(own, amount._replace(unit=unit)) for own, amount in item]
        if words.endswith("-") and measure.plausible and measure.plausible[0].least < 0:
            return [(measure, first._replace(low=-first.size, high=-first.size))]
        return item

    def _later_item(self, name: MeasureName) -> tuple[Item, bool]:
        """The next result of a trend, and whether it is an earlier one."""
        limit = self._next_start if self._next_start >= self._read_to else name.text_end
        found = GOES_ON.match(self._text, self._read_to, min(limit, self._read_to + MAX_LEAD))
        if not found or found.end() == limit or ((words := found[0]).strip(" ([") == "" and words.count(" ") < 2):
            return [], False
        lead, last = lead_of(words), self._results[-1].detail
        if lead.stops_short or (words.endswith(" with ") and "compared" not in words):
            return [], False
        if not (item := self._amounts.item(name.measures, found.end(), name.text_end, lead.is_trend)):
            return [], False
        measure, amount = item[-1]
        if last.unit and not last.unit_inferred:
            fits = last.unit == amount.unit or (amount.unit is None and measure.takes(last.unit, amount.size))
        else:
            fits = amount.unit is None or measure.takes(amount.unit, amount.size)
        # A range that only follows is the normal one.
        is_result = amount.low == amount.high or words.endswith(("to ", "baseline ", "of "))
        return (item if fits and is_result and (len(item) > 1 or self._closes(amount, name)) else []), lead.is_earlier

    def _far_item(self, name: MeasureName) -> Item:
        """The second of "151/102 in the right arm and 152/104"."""
        last = self._results[-1]
        if (last.detail.unit_inferred and len(name.measures) == 1) or last.measure.unit in ("kg", "cm", "%", ""):
            return []
        far = FAR_ON.match(self._text, self._read_to, min(self._next_start, name.sentence_end))
        item = self._amounts.item(name.measures, far.end(), name.text_end) if far else []
        is_pressure = len(item) > 1 and "body" in last.measure.traits
        return (
            item if is_pressure or (len(item) == 1 and last.detail.unit and item[0][1].unit == last.detail.unit) else []
        )

    def _share_unit(self, first: int) -> None:
        """In "from 2.8 to 5.6 ng/mL" the unit is that of both."""
        written = [own for own in self._results[first:] if own.detail.unit and not own.detail.unit_inferred]
        for row, own in enumerate(self._results[first:], first):
            if written and own.measure is written[-1].measure and own.detail.unit is None:
                self._results[row] = own._replace(detail=own.detail._replace(unit=written[-1].detail.unit))

    def _read_list(self, names: list[MeasureName], joints: list[str | None]) -> bool:
        """Read "BUN/Cr 38/1.9", "sodium and potassium were 128 and 5.9", or a table. False if it is none of these."""
        text, last = self._text, names[-1]
        if "column" in joints:
            return set(joints) == {"column"} and self._read_rows(names)
        is_respective = "respectively" in text[last.end : min(last.sentence_end, last.end + MAX_LEAD)]
        if not (joints[-1] or is_respective) or (at := self._lead_end(last)) is None:
            return False
        # Only the last names may be meant: "normal sodium, BUN/Cr 38/1.9".
        for skipped, joint in enumerate(joints):
            slots = [(name, measure) for name in names[skipped:] for measure in name.measures]
            amounts = self._amounts.parts([measure for _, measure in slots], at, last.text_end)
            if len(amounts) == len(slots):
                for (name, measure), amount in zip(slots, amounts, strict=True):
                    is_shared = amount.unit is None and any(amounts[-1].unit in own.units for own in measure.plausible)
                    self._keep(name, measure, amount._replace(unit=amounts[-1].unit) if is_shared else amount)
                return True
            if joint == "slash":
                break
        if joints[-1] == "slash" and (alone := self._amounts.amount(last.measures[0], at, last.text_end)):
            fitting = [name for name in names[-2:] if name.measures[0].units_for(alone.size)]
            if len(fitting) == 1:  # "PT/INR 1.03"
                self._keep(fitting[0], fitting[0].measures[0], alone)
        is_plural = joints[-1] == "last" and re.search(r"\b(?:were|are)\b", text[last.end : at])
        return bool(joints[-1] == "slash" or is_plural or is_respective)

    def _read_rows(self, names: list[MeasureName]) -> bool:
        """Read the rows under a header of these names, for as long as each has a result in every column."""
        at, limit, is_table = names[-1].end, names[-1].text_end, False
        while row := ROW.match(self._text, at, limit):
            at, cells = row.end(), []
            for name in names:
                item = self._amounts.item(name.measures, at, limit)
                if not item:
                    return is_table
                cells += [(name, *own) for own in item]
                at, is_table = self._amounts.next_cell(item[-1][1].end, limit), True
            if at < limit and self._text[at] not in "\r\n":
                break
            for cell in cells:
                self._keep(*cell)
        return is_table

    def _keep(
        self, name: MeasureName, measure: Measure, amount: Amount, is_earlier: bool = False, is_inferred: bool = False
    ) -> bool:
        """Add the result if it is plausible and the patient's own."""
        context = self._context
        end, unit, normal = self._amounts.tail(amount, name.text_end)
        context.move(name.sentence_start, name.text_start, min(name.start, amount.start))
        if context.owner == "relative" or self._is_no_result(name, amount):
            self._read_to = max(self._read_to, end)
            return False
        for kind, trait in _REPORTED.items():
            if measure.name and not ({"body", trait} & measure.traits.keys() or measure.name.lower().startswith(kind)):
                context.close_report(kind)
        if "fluids" in measure.traits or (context.beside_fluid and "body" not in measure.traits):
            named = _IN_FLUID.match(self._text, amount.end, name.text_end)
            if fluid := "urine" if unit == "/[HPF]" else named.lastgroup if named else context.fluid:
                measure = self._table.by_name.get(f"{fluid} {measure.name.lower()}") or Measure("-")
        if unit is None and measure.plausible:
            fitting = measure.units_for(amount.size, amount.high)
            if not fitting and any(own.most for own in measure.plausible):
                return False
            unit, is_inferred = (fitting[0], True) if len(fitting) == 1 else (None, False)
        elif unit and not measure.takes(unit, amount.size):
            return False
        self._read_to = max(self._read_to, end)
        if (concept := name.concept if measure is UNLISTED else self._table.concepts.get(measure, -1)) < 0:
            return False
        status = FactStatus.HISTORICAL if is_earlier or context.earlier else FactStatus.PRESENT
        sizes = amount.low, amount.high, amount.exclusive, unit, is_inferred, amount.start, amount.end
        detail = Detail(
            concept, name.start, name.end if name.end > name.start else amount.end, -1, status, "value", *sizes
        )
        of_baby = context.owner == "baby" or amount.size < float(measure.traits.get("child", "-inf"))
        self._results.append(OwnResult(detail, measure, normal, of_baby))
        return True

    def _is_no_result(self, name: MeasureName, amount: Amount) -> bool:
        """Whether it is a goal, the threshold of an instruction, or a change."""
        text, context = self._text, self._context
        if amount.low is None or amount.high is None:
            # What is a threshold for one name is one for the next too: "for HR <55 or SBP <100".
            context.order |= name.in_instructions or bool(
                _FOR.search(text, max(name.sentence_start, name.start - 20), name.start)
            )
        if context.goal or (context.order and amount.low != amount.high):
            return True
        if context.change and not re.search(r"\b(?:to|from)\b|\(", text[name.end : amount.start]):
            return True
        return bool(_ONLY_AIMED.match(text, amount.end, name.text_end))


def _is_trend(text: str, amount: Amount) -> bool:
    """In "down 2 from 12" the first number is a change, and in "down 10.9 from 17.3" a result."""
    earlier = _FROM.match(text, amount.end)
    return bool(earlier and amount.size > number(earlier[1]) / 2)
