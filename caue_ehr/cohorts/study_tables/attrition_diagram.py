"""The flow of patients as SVG: those left down the page, and those lost to the side."""

import textwrap
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from caue_ehr.cohorts.study_tables.enrolment import Stage
from caue_ehr.text.terminal import printable

WIDTH, LINE, GAP, MARGIN = 320, 18, 14, 10  # In pixels
LETTERS, MOST_LINES = 40, 6
SIDE = MARGIN + WIDTH // 2 + 100


def attrition_diagram(stages: Sequence[Stage]) -> str:
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif", "font-size": "13"})
    SubElement(svg, "title").text = "Attrition of the cohort"
    SubElement(svg, "rect", width="100%", height="100%", fill="white")
    middle, bottom = MARGIN + WIDTH // 2, MARGIN
    for number, stage in enumerate(stages):
        top = bottom
        if number:
            lines = [f"Excluded (n = {stage.removed:,})"]
            lines += [f"of whom unknown: {stage.unknown:,}"] * bool(stage.unknown)
            lines += [f"Added (n = {stage.added:,})"] * bool(stage.added)
            top = _box(svg, SIDE, bottom + GAP, lines) + GAP
            level = (bottom + top) // 2
            for path in (f"M{middle} {bottom}V{top}m-4 -7l4 7l4 -7", f"M{middle} {level}H{SIDE}m-7 -4l7 4l-7 4"):
                SubElement(svg, "path", d=path, stroke="black", fill="none")
        words = textwrap.wrap(printable([stage.step]), LETTERS, max_lines=MOST_LINES, placeholder=" …")
        bottom = _box(svg, MARGIN, top, [*words, f"(n = {stage.left:,})"])
    width, height = SIDE + WIDTH + MARGIN, bottom + MARGIN
    svg.attrib |= {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}
    return tostring(svg, "unicode")


def _box(svg: Element, left: int, top: int, lines: Sequence[str]) -> int:
    """Returns its bottom."""
    height = LINE * len(lines) + GAP
    SubElement(svg, "rect", x=str(left), y=str(top), width=str(WIDTH), height=str(height), stroke="black", fill="none")
    for number, line in enumerate(lines, 1):
        place = {"x": str(left + WIDTH // 2), "y": str(top + LINE * number + 2), "text-anchor": "middle"}
        SubElement(svg, "text", place).text = line
    return top + height
