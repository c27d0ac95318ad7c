# CAUE-BERT as published (Huang, Dernoncourt and Dredze, 2022). It is optimized by AdamW.
name: paper-bert
encoder: bert
epochs: 15
batch_size: 16
learning_rate: 3.0e-5
concept_weight: 0.3
mask_weight: 0.03
bert:
  model: emilyalsentzer/Bio_ClinicalBERT
concepts:
  limit: 15000
copied:
  once_per_patient: false
  boilerplate_weight: 1
