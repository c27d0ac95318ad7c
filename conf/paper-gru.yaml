# CAUE-GRU as published (Huang, Dernoncourt and Dredze, 2022). It is optimized by RMSprop.
name: paper-gru
encoder: gru
epochs: 15
batch_size: 16
learning_rate: 1.0e-4
concept_weight: 0.3
words:
  limit: 15000
  vectors: null  # The paper used BioWordVec. Name its .bin file here.
concepts:
  limit: 15000
copied:
  once_per_patient: false
  boilerplate_weight: 1
