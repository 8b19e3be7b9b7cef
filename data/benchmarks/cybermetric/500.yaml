rows: 500
source:
  path: CyberMetric-500-v1.json
  sha256: 036747c989da9f38f39a6b33fa2d5ab14147c928df0274217bbecab20be88faa
