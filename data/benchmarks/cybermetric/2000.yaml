rows: 2000
source:
  path: CyberMetric-2000-v1.json
  sha256: 3ccc4d425bc4e74d27e0e9790d62369e4626e325d2b661d851c61b1648a0cd4a
