import io
from datetime import date

import pytest

from caue_ehr.errors import CaueError
from caue_ehr.etl.sources.n2c2 import implied_sex, read_chart, record_time, split_records, stated_age

CHART = f"""<?xml version="1.0" encoding="UTF-8" ?>
<PatientMatching><TEXT><![CDATA[
Record date: 2090-01-05

A 61 yo woman, BP <140 & café.
{"*" * 100}

Record date: 2091-02-15
Her father had it; she is well.
{"*" * 100}
]]></TEXT>
<TAGS><ABDOMINAL met="met" /><ENGLISH met="met" /><HBA1C met="not met" /></TAGS></PatientMatching>"""


def read(xml):
    return read_chart(io.BytesIO(xml.encode()), "101.xml")


@pytest.mark.parametrize("saved", [CHART, "\ufeff" + CHART.replace("\n", "\r\n")], ids=["clean", "windows"])
def test_a_chart_gives_its_records_and_the_papers_criteria(saved):
    chart = read(saved)
    first, second = split_records(chart.text)
    assert first == "Record date: 2090-01-05\n\nA 61 yo woman, BP <140 & café."
    assert record_time(second).date() == date(2091, 2, 15)
    assert (chart.met, implied_sex(chart.text)) == (["ABDOMINAL"], "F")


@pytest.mark.parametrize("text", ["a 61-year-old", "61 y/o man", "61yoF", "61 y.o. with", "Age: 61", "61 yr old"])
def test_age_comes_from_the_text(text):
    assert stated_age(f"For 12 years on 40 mg. {text}") == 61


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (CHART[:200], "cut off"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a><TEXT>&b;</TEXT></a>', "entities, which are not expanded"),
        ("<a>" * 21 + "</a>" * 21, "20 levels"),
        ("<a>" + "<b/>" * 10_001 + "</a>", "10,000 elements"),
        ("<a>" + " " * 32_000_000 + "</a>", "larger than 32,000,000 bytes"),
        ("<a/>", "no TEXT element"),
        (CHART.replace("not met", "maybe"), "HBA1C has neither"),
    ],
    ids=range(7),
)
def test_a_file_that_is_broken_or_past_a_limit_is_refused(xml, message):
    with pytest.raises(CaueError, match=f"101.xml: .*{message}"):
        read(xml)
