"""MetaMap's input and output."""
