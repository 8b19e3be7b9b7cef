description: Knowledge of MITRE ATT&CK, with four options.
format: choice
rows: 1072
source:
  path: Dataset/SECURE - MAET.tsv
  sha256: 3f53a7f74e701f6f5ae8858e4803d63b09159b5dfdafa1a15cfd5165094f80e8
