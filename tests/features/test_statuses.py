import pytest

from caue_ehr.features.content import Content
from caue_ehr.features.statuses import Status


def not_had(write_corpus, text):
    (shard,) = write_corpus({"a": [text]}).shards()
    content = Content.of(shard)
    tokens = enumerate(zip(content.sentences.values, content.token_status, strict=True))
    return [(place, content.words[word], Status(status).name) for place, (word, status) in tokens if status]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Chest pain, but no abdominal pain.", [(5, "abdominal", "NEGATED"), (6, "pain", "NEGATED")]),
        ("Denies nausea/vomiting.", [(1, "nausea/vomiting", "NEGATED")]),
        ("Seen 12-jan-2020 at 3:15; no B12 deficiency.", [(6, "b12", "NEGATED"), (7, "deficiency", "NEGATED")]),
        ("Café visit. His father had GOUT.", [(6, "gout", "FAMILY")]),
        ("Allergic to penicillin. Return if fever.", [(2, "penicillin", "ALLERGY"), (6, "fever", "HYPOTHETICAL")]),
        ("No family history of gout.", [(4, "gout", "NEGATED")]),
        ("History of gout. Possible asthma.", []),
        ("Pneumonia has resolved. No history of gout.", [(7, "gout", "NEGATED")]),
    ],
)
def test_a_token_takes_the_status_of_the_mention_that_it_lies_in(write_corpus, text, expected):
    assert not_had(write_corpus, text) == expected
