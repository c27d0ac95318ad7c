# CAUE-GRU for few or short notes. Short snippets give each patient many different ones, and an epoch many steps.
name: small-gru
encoder: gru
epochs: 4
batch_size: 64
learning_rate: 5.0e-4
snippets:
  min_tokens: 8
  max_tokens: 16
words:
  limit: 15000
copied:
  once_per_patient: false
  boilerplate_weight: 1
