"""Whether a mention is negated, uncertain or about a relative: cues and their scopes, after NegEx and ConText."""

from functools import cache

import numpy as np
import pyarrow as pa

from caue_ehr.text.phrases import Found, Phrases
from caue_ehr.text.pieces import MARK, Flags, Ints, Pieces, earliest, latest, previous
from caue_ehr.text.sections import RELATIVES, SECTIONS, section_ids

CUES = {
    "negated before": "no|not|without|w/o|never|neither|nor|denies|denied|deny|denying|negative for|neg for|free of"
    "|absence of|lack of evidence of|ruled out for|rules out|ruling out|ruled out the|ruled out a|no longer"
    "|doesn't|didn't|hasn't|don't|wasn't|failed to show|failed to reveal|unremarkable for|resolution of",
    "negated after": "was ruled out|were ruled out|is ruled out|are ruled out|been ruled out|was excluded|were excluded"
    "|is excluded|been excluded|was absent|were absent|is absent|are absent|was denied|is denied"
    "|was negative|were negative|is negative|are negative|not present|not seen|not found|not observed"
    "|not detected|not identified|not noted|not appreciated|has resolved|had resolved|have resolved|-free",
    "negated around": "ruled out",
    "uncertain before": "possible|possibly|probable|probably|likely|suspected|suspect|suspicion of|suspicion for"
    "|suspicious for|suspicious of|concern for|concerning for|c/f|question of|questionable|rule out|r/o|presumed"
    "|presumptive|suggestive of|suggesting|suggests|may be|may have|may represent|might be|might have|could be"
    "|could represent|cannot exclude|cannot rule out|can not rule out|differential diagnosis|differential includes"
    "|evaluate for|to exclude|versus|vs|unlikely to be|if|in case of|risk of|risk for",
    "uncertain after": "is suspected|was suspected|were suspected|is possible|is likely|is unlikely|was unlikely"
    "|cannot be excluded|cannot be ruled out|could not be excluded|could not be ruled out|not ruled out|not excluded"
    "|not been ruled out|is considered|was considered",
    "family before": "|".join([*RELATIVES.split(), "family history|family hx|fhx|fh of|relatives|family members"]),
    "family after": "|".join(
        f"in {whose}{side}{relative}"
        for whose in ("", "his ", "her ", "the ", "a ")
        for side in ("", "maternal ", "paternal ")
        for relative in [*RELATIVES.split(), "family"]
    ),
    "end": "but|however|although|though|except|apart from|aside from|other than|yet|which|who|whereas|because|;"
    "|due to|secondary to|positive for|presents|presented|presenting|complains|complained|reports|endorses|admits"
    "|and was|and is|and has|and had|and he|and she|and the patient|, he|, she|, the patient|, with|, and the|so",
    "end family": "patient|pt|says|said|states|stated|noticed|noted|brought|called",
    "no cue": "no change|no significant change|no increase|no improvement|no interval change|not only|not improve"
    "|not respond|no response|without improvement|without difficulty|not necessarily|gram negative|gram-negative"
    "|whether or not|with or without|with and without|by his mother|by her mother|per mother|per daughter|per son"
    "|with his mother|with her mother|with his daughter|with her daughter|with his son|with her son",
}
REACH_BEFORE = {"negated": 24, "uncertain": 8, "family": 40}  # In pieces. Lists of denied symptoms are long.
REACH_AFTER = 4
ANSWERS = "no none negative denies absent"


@cache
def _cues() -> Phrases:
    return Phrases(CUES)


def context_columns(pieces: Pieces, sentences: Ints, firsts: Ints, stops: Ints) -> dict[str, pa.Array | Flags]:
    """`section`, `negated`, `uncertain` and `family` for mentions, given as spans of pieces in order."""
    cues = _cues().find(pieces)
    # The "without" of "migraine without aura" is part of the name.
    inside = np.append(stops, 0)[np.searchsorted(firsts, cues.firsts, side="right") - 1] >= cues.stops
    cues = Found(*(column[~inside] for column in cues))

    def labelled(*labels: str) -> Flags:
        return np.isin(cues.labels, [number for number, label in enumerate(_cues().labels) if label in labels])

    flags = {}
    for flag, reach in REACH_BEFORE.items():
        walls = np.sort(np.concatenate([sentences, cues.firsts[labelled("end", f"end {flag}")]]))
        cue = latest(cues.stops[labelled(f"{flag} before", f"{flag} around")], firsts)
        flags[flag] = (cue > latest(walls, firsts)) & (firsts - cue <= reach)
        cue = earliest(cues.firsts[labelled(f"{flag} after", f"{flag} around")], stops, len(pieces))
        flags[flag] |= (cue < earliest(walls, stops, len(pieces))) & (cue - stops <= REACH_AFTER)
    # "Edema: no" answers its label. In "Extremities: no edema" the same word opens a statement of its own.
    closes = np.append(pieces.initial_kinds == MARK, True)
    closes[sentences] = True
    answers = np.flatnonzero(previous(pieces.marks(":")) & pieces.among(ANSWERS) & closes[1:])
    answer = earliest(answers, stops, len(pieces))
    flags["negated"] |= (answer < earliest(sentences, stops, len(pieces))) & (answer - stops <= REACH_AFTER)
    sections = section_ids(pieces, sentences, firsts)
    flags["family"] |= sections == SECTIONS.index("family_history")
    return {"section": pa.array(SECTIONS).take(pa.array(sections, mask=sections < 0)), **flags}
