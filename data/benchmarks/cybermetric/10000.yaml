# Unchecked: no checksum is known, and the row count is the one in the file's name.
rows: 10000
source:
  path: CyberMetric-10000-v1.json
