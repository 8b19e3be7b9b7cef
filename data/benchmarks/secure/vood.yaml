description: The statements of secure/kcv without the record. Every gold is X, for "unknown".
format: true_false
rows: 466
source:
  path: Dataset/SECURE - VOOD.tsv
  sha256: 3449c07ade1d313a5f669a84d984ac00368e2dbd112d08a8ac78699c8ee5bbde
