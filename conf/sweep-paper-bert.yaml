# For `caue sweep`: CAUE-BERT over the paper's range of learning rates, and over λ and α.
name: sweep-paper-bert
recipe: paper-bert
search: random
trials: 12
space:
  learning_rate: {loguniform: [1.0e-6, 1.0e-4]}
  concept_weight: {uniform: [0.1, 0.5]}
  mask_weight: {loguniform: [0.01, 0.1]}
