"""Short model-labelled texts, by kind of fault. Each says what one mention must be."""

import json
from pathlib import Path

import pytest

from caue_ehr.concepts.mention import flags_of

CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_text("utf-8").splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['kind']}: {case['mention']}")
def test_a_mention_is_read_as_a_clinician_would(tagger, case):
    start = case["text"].index(case["mention"])
    found = [
        mention
        for mention in tagger.tag(case["text"])
        if mention.start < start + len(case["mention"]) and mention.end > start
        if case.get("concept", "").lower() in mention.name.lower()
    ]
    if case["want"] == "untagged":
        assert found == []
    else:
        flags = set(flags_of(max(found, key=lambda mention: mention.end - mention.start)))
        assert flags == {case["want"], *case.get("also", ())} - {"present"}
