encoding: utf-8
name: paper-bert
encoder: bert
dimensions: 4
epochs: 1
batch_size: 4
learning_rate: 3.0e-05
concept_weight: 0.3
seed: 0
words:
  limit: 40000
  vectors: null
  size: 4
concepts:
  limit: 15000
  keep_negated: null
  keep_family: null
  negatives: 3
  per_snippet: 8
copied:
  once_per_patient: false
  boilerplate_weight: 1.0
  min_subjects: 10
split:
  file: null
  test_from: null
  test_share: 0.0
  seed: 0
cluster:
  workers: null
  gpu: null
  max_failures: 2
pooling:
  concept_scale: 0.7
  ancestors: true
  temperature: 0.4
  sentence_model: null
  sentence_share: 0.3
mask_weight: 0.03
counterfactuals: true
snippets:
  min_tokens: 200
  max_tokens: 512
  negatives: 3
  corrupted_share: 0.2
  dropout: 0.2
bert:
  model: /data/tiny-bert
  mixed_precision: null
