# Unchecked: no checksum is known, and the row counts are inferred from recorded runs.
source:
  repo: Athena-Software-Group/athenabench
  commit: 4c2544b58a142107c96429fe701a79faccbf9792
