"""The baselines, as commands and the paper's tables name them."""

PAPER_BASELINES = ("word2user", "doc2user", "dp2user", "suisil2user", "usr2vec", "siamese2user")
WITH_CONCEPTS = {name: f"{name}+concepts" for name in PAPER_BASELINES if name != "suisil2user"}
BASELINES = ("lsa", "sentence", *PAPER_BASELINES, *WITH_CONCEPTS.values())
