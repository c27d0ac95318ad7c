# For `caue sweep`: the paper's ablation. CT is `counterfactuals` and CC is a `concept_weight` above 0,
# which gives None, +CT, +CC and +CC+CT for each encoder.
name: sweep-ablation
space:
  recipe: [paper-gru, paper-bert]
  concept_weight: [0, 0.3]
  counterfactuals: [false, true]
early_stopping:
  enabled: false
