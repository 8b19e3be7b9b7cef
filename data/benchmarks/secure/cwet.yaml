description: Knowledge of weaknesses and attack patterns, with four options.
format: choice
rows: 964
source:
  path: Dataset/SECURE - CWET.tsv
  sha256: 1c22ef2e434490afb7bdbf7c0221d163ebbcc88fd4d58c1b3eb99619434f14f3
