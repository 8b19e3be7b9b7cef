rows: 80
source:
  path: CyberMetric-80-v1.json
  sha256: 1624aeecc54761198bff4828442ce4a10de6cb87c9da3298088b34ae11e15ba0
