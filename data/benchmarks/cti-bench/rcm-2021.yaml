description: The weakness behind a CVE description from 2021.
format: cwe
rows: 1000
source:
  path: data/cti-rcm-2021.tsv
  sha256: a1fc5348b4bc181778dd98055f267b584755215580dd8a18896134e2670d43d3
columns: {question: Description}
