"""What kind of thing a concept is, whichever vocabulary typed it. Cues and relations depend on that."""

from collections.abc import Iterable
from enum import IntFlag
from functools import reduce
from operator import or_

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.text.pieces import Ints


class Role(IntFlag):
    PROBLEM = 1
    DRUG = 2
    PROCEDURE = 4
    TEST = 8
    ORGANISM = 16
    SITE = 32
    NORMAL = 64
    """A finding of health, such as "afebrile". It is no problem, though its type is `finding` too."""


# The built-in vocabulary's types and CTD's, then UMLS's by TUI and by MetaMap's abbreviation.
TYPES = {
    Role.PROBLEM: "disease finding event T019 T020 T033 T037 T046 T047 T048 T184 T190 T191 "
    "cgab acab fndg inpo patf dsyn mobd sosy anab neop",
    Role.DRUG: "drug substance T121 T125 T127 T195 T200 phsu horm vita antb clnd",
    Role.PROCEDURE: "procedure T061 topp",
    Role.TEST: "test T032 T034 T059 T060 T201 orga lbtr lbpr diap clna",
    Role.ORGANISM: "organism T004 T005 T007 fngs virs bact",
    Role.SITE: "anatomy T022 T023 T024 T029 T030 bdsy bpoc tisu blor bsoj",
    Role.NORMAL: "normal",
}
_ROLE_OF = {kind: role for role, kinds in TYPES.items() for kind in kinds.split()}


def role_of(types: Iterable[str]) -> Role:
    """Empty for types that are not listed here."""
    role = reduce(or_, (_ROLE_OF.get(kind, Role(0)) for kind in types), Role(0))
    return Role.NORMAL if Role.NORMAL in role else role


def roles_of(types: pa.Array) -> Ints:
    """For each list of types, its Role. A concept of unknown type is read as a problem."""
    lists = pc.binary_join(types, " ").fill_null("").dictionary_encode()
    roles = [role_of(kinds.split()) or Role.PROBLEM for kinds in lists.dictionary.to_pylist()]
    return np.asarray(np.array(roles, np.int64)[lists.indices.to_numpy()])
