"""Which patients have which concepts, and what tells some patients from the others."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from caue_ehr.concepts.facts.fact_status import HAD, has_status
from caue_ehr.concepts.vocabularies.merging import plain_title
from caue_ehr.corpus.reader import Shard
from caue_ehr.criteria.questions import Questions
from caue_ehr.features.ragged import Floats, Ints

DIMENSIONS = 300
SAMPLE, COMMON_CONCEPTS, DEALS = 2_000, 200, 10
LEAST_SHARE, LEAST_RATIO = 0.1, 1.5


@dataclass(frozen=True)
class TellingConcept:
    concept_id: str
    name: str
    share: float
    share_elsewhere: float


class Holdings:
    def __init__(self, questions: Questions) -> None:
        self._hierarchy, scan = questions.hierarchy, questions.scan
        shape = len(scan.patient_ids), len(self._hierarchy)

        def read(shard: Shard) -> sparse.coo_array:
            found = scan.read(shard)
            had = found.take(has_status(found.status, HAD))
            counts = sparse.coo_array(
                (np.ones(len(had.note), np.float32), (scan.note_patient[had.note], had.concept)), shape
            )
            return counts.tocsr().tocoo()

        parts = scan.each_shard(read)
        rows, columns, counts = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("row", "col", "data")
        )
        self._named_NC = sparse.csr_array((counts, (rows, columns)), shape)
        self._counts_NC = self._named_NC @ self._hierarchy.ancestry.astype(np.float32)
        self.patients_C: Ints = _patients(self._counts_NC)
        """How many have or had each concept, or a kind of it."""

    def vectors(self) -> Floats:
        """A vector for each patient where there is no model: TF-IDF of the concepts, reduced by SVD."""
        from sklearn.feature_extraction.text import TfidfTransformer
        from sklearn.preprocessing import normalize
        from sklearn.utils.extmath import randomized_svd

        shared_NC = self._counts_NC[:, self.patients_C > 1]
        if not shared_NC.nnz:
            return np.zeros((shared_NC.shape[0], 1), np.float32)
        weights_NC = TfidfTransformer(sublinear_tf=True).fit_transform(shared_NC)
        sample = np.random.default_rng(0).permutation(weights_NC.shape[0])[:10_000]
        _, _, axes_DC = randomized_svd(weights_NC[sample], min(DIMENSIONS, *shared_NC.shape), n_iter=3, random_state=0)
        return np.asarray(normalize(weights_NC @ axes_DC.T), np.float32)

    def go_together(self, patients: Ints) -> bool:
        """Whether these patients' concepts are more correlated than when each is dealt out among them at random."""
        random = np.random.default_rng(0)
        named_PC = self._named_NC[random.permutation(patients)[:SAMPLE]]
        having_C = _patients(named_PC) % named_PC.shape[0]
        common = np.argsort(-having_C, kind="stable")[: min(COMMON_CONCEPTS, np.count_nonzero(having_C > 1))]
        if len(common) < 2:
            return False
        has_PC = named_PC[:, common].toarray() > 0
        dealt = (random.permuted(has_PC, axis=0) for _ in range(DEALS))
        own, *by_chance = (np.linalg.eigvalsh(np.corrcoef(one, rowvar=False))[-1] for one in (has_PC, *dealt))
        return bool(own > 1.1 * max(by_chance))

    def telling(self, group: Ints, among: Ints | None = None, count: int = 5) -> list[TellingConcept]:
        """The concepts that are common in the group and rare in the rest of `among`, by default of all patients.

        Only concepts that the notes name are chosen, and none that lies above or below a better one.
        """
        hierarchy, inside_C = self._hierarchy, _patients(self._counts_NC[group])
        total_C = self.patients_C if among is None else _patients(self._counts_NC[among])
        rest = (self._counts_NC.shape[0] if among is None else len(among)) - len(group)
        share_C, elsewhere_C = inside_C / max(len(group), 1), (total_C - inside_C) / max(rest, 1)
        ratio_C = (share_C + 0.02) / (elsewhere_C + 0.02)
        open_C = hierarchy.is_clinical & (share_C >= LEAST_SHARE) & (ratio_C >= LEAST_RATIO)
        open_C &= (inside_C >= min(2, len(group))) & (10 * _patients(self._named_NC[group]) >= inside_C)
        chosen: list[TellingConcept] = []
        while open_C.any() and len(chosen) < count:
            row = int(np.argmax(np.where(open_C, share_C * np.log(ratio_C), -np.inf)))
            name = plain_title(hierarchy.names[row])
            chosen.append(TellingConcept(str(hierarchy.ids[row]), name, float(share_C[row]), float(elsewhere_C[row])))
            open_C &= ~hierarchy.at_or_above([row]) & ~hierarchy.at_or_below([row])
        return chosen


def _patients(counts_NC: sparse.csr_array) -> Ints:
    return np.bincount(counts_NC.indices, minlength=counts_NC.shape[1])
