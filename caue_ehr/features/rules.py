"""The versions of how a model reads text."""

from caue_ehr.features.ragged import Arrays

RULES = 3
"""How text is read. A model stores the number that it was made with, and goes on reading that way.

Under 1, every status counts as had, sentences are repeats by their tokens alone, and a stop word counts if another
word has its stem. Under 2, a mention's first flag is its status, so that what has resolved counts as denied.
"""


def rules_of(arrays: Arrays) -> int:
    """Those of the model that these arrays belong to. The first release stored none."""
    return int(arrays["rules"].item()) if "rules" in arrays else 1
