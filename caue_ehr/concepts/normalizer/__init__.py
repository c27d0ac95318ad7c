"""From a mention to its concept: the hybrid system of Chen et al. (2020), and a ranker that improves on it."""
