"""The published recipes, CAUE-GRU and CAUE-BERT."""
