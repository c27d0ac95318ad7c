"""Figures from Huang, Dernoncourt and Dredze, "Enriching Unsupervised User Embedding via Medical Concepts" (2022)."""

from dataclasses import dataclass

from caue_ehr.corpus.reader import Corpus

# Each row of results is in this order. The n2c2 set has no deaths.
METRICS = ("map", "mortality_f1", "relatedness_mse", "jaccard_at_10")

Row = tuple[float, float | None, float, float]


@dataclass(frozen=True)
class Published:
    statistics: dict[str, float]
    """Table 1, under the names of a corpus's statistics."""
    results: dict[str, Row]
    """Tables 2 and 4."""
    gains: dict[str, Row]
    """Table 3, in percent."""
    coefficients: dict[str, str]
    """Table 5."""


MIMIC_III = Published(
    statistics={
        "notes": 54_888,
        "vocabulary": 390_237,
        "tokens_max": 7522,
        "tokens_median": 1263,
        "tokens_min": 50,
        "patients": 48_807,
        "mean_age": 62.47,
        "female_share": 0.44,
        "labels": 276,
        "mentions": 10_761_211,
        "concept_types": 94,
    },
    results={
        "word2user": (0.321, 0.861, 0.809, 0.065),
        "doc2user": (0.235, 0.425, 0.253, 0.132),
        "dp2user": (0.315, 0.868, 0.829, 0.113),
        "suisil2user": (0.274, 0.424, 0.830, 0.132),
        "usr2vec": (0.158, 0.423, 0.252, 0.137),
        "siamese2user": (0.253, 0.750, 0.218, 0.116),
        "caue-gru-none": (0.191, 0.658, 0.231, 0.119),
        "caue-gru-ct": (0.284, 0.691, 0.226, 0.106),
        "caue-gru-cc": (0.348, 0.814, 0.207, 0.131),
        "caue-gru": (0.369, 0.817, 0.205, 0.139),
        "caue-bert-none": (0.197, 0.648, 0.262, 0.101),
        "caue-bert-ct": (0.198, 0.660, 0.244, 0.103),
        "caue-bert-cc": (0.242, 0.692, 0.250, 0.126),
        "caue-bert": (0.339, 0.792, 0.235, 0.142),
    },
    gains={
        "word2user": (40.4, 4.8, 1.2, 24.6),
        "doc2user": (-32.3, 2.8, 0.8, -3.0),
        "dp2user": (52.1, 3.8, 24.9, 18.6),
        "usr2vec": (249.0, 111.1, -63.7, -36.5),
        "siamese2user": (45.8, 45.8, 6.0, 19.8),
        "average": (61.84, 33.66, -6.16, 4.7),
        "median": (45.8, 4.8, 1.2, 18.6),
    },
    coefficients={"n-gram": ".405*", "concept": ".146*"},
)

N2C2 = Published(
    statistics={
        "tokens_max": 2426,
        "tokens_median": 483,
        "tokens_min": 42,
        "patients": 288,
        "labels": 10,
        "mentions": 68_938,
        "concept_types": 89,
    },
    results={
        "word2user": (0.574, None, 0.530, 0.374),
        "doc2user": (0.288, None, 0.573, 0.344),
        "dp2user": (0.416, None, 0.542, 0.318),
        "suisil2user": (0.413, None, 0.542, 0.313),
        "usr2vec": (0.556, None, 0.355, 0.349),
        "siamese2user": (0.590, None, 0.410, 0.360),
        "caue-gru-none": (0.573, None, 0.364, 0.359),
        "caue-gru-ct": (0.587, None, 0.334, 0.363),
        "caue-gru-cc": (0.618, None, 0.319, 0.377),
        "caue-gru": (0.635, None, 0.292, 0.386),
        "caue-bert-none": (0.545, None, 0.517, 0.322),
        "caue-bert-ct": (0.569, None, 0.503, 0.351),
        "caue-bert-cc": (0.586, None, 0.419, 0.382),
        "caue-bert": (0.593, None, 0.337, 0.396),
    },
    gains={
        "word2user": (7.6, None, 3.4, -0.5),
        "doc2user": (-43.4, None, 1.1, 6.1),
        "dp2user": (22.6, None, 2.0, 17.6),
        "usr2vec": (9.4, None, 6.2, 9.5),
        "siamese2user": (7.6, None, 28.7, 7.2),
        "average": (0.8, None, 8.28, 8.0),
        "median": (9.4, None, 3.4, 7.2),
    },
    coefficients={"n-gram": "-.037", "concept": ".388*"},
)

WHY_THEY_DIFFER = (
    "The authors' published code differs from their paper: it retrieves the least similar patients, reports "
    "RMSE on one pair per patient, keeps 50 labels, and balances deaths 50:50 on discharge summaries. "
    "Our figures follow the paper's text, so they may differ from the published ones."
)


def published_for(corpus: Corpus) -> Published | None:
    return None if corpus.synthetic else {"mimic3": MIMIC_III, "n2c2": N2C2}.get(corpus.manifest.source)
