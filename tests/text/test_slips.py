"""Words that are one slip away."""

from random import Random

from rapidfuzz.distance import OSA

from caue_ehr.text.slips import Slips


def test_it_finds_what_comparing_with_every_word_finds():
    random = Random(0)
    words = {"".join(random.choices("abc", k=random.randint(1, 8))) for _ in range(600)}
    slips = Slips(listed := sorted(words)[::2])
    for word in words:
        assert slips.near(word) == {own for own in listed if OSA.distance(word, own) <= 1}
