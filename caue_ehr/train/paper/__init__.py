"""Data for the published recipes, CAUE-GRU and CAUE-BERT."""
