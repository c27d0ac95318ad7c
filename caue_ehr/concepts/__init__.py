"""Vocabularies, the tagger, the normalizer and MetaMap import."""
