description: The weakness behind a CVE description.
format: cwe
rows: 1000
source:
  path: data/cti-rcm.tsv
  sha256: ed7d7fa79fc912c627f96e229eaa38b3c4b6be813d834d434580be6d4703d700
columns: {question: Description}
