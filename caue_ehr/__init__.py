"""Concept-aware patient embeddings from clinical notes."""
