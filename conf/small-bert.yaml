# CAUE-BERT for few or short notes on a CPU: short snippets, a two-layer encoder, and few concept names to encode.
name: small-bert
encoder: bert
epochs: 3
batch_size: 64
learning_rate: 1.0e-3
concept_weight: 0.6
bert:
  model: google/bert_uncased_L-2_H-128_A-2
snippets:
  min_tokens: 16
  max_tokens: 32
concepts:
  per_snippet: 1
  negatives: 1
copied:
  once_per_patient: false
  boilerplate_weight: 1
