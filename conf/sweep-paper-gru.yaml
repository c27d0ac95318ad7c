# For `caue sweep`: CAUE-GRU over the paper's range of learning rates, and over λ.
name: sweep-paper-gru
recipe: paper-gru
space:
  learning_rate: [1.0e-6, 1.0e-5, 1.0e-4]
  concept_weight: [0.1, 0.3, 0.5]
