description: >-
  One sentence on the risk in an advisory's vulnerability overview. A reconstruction: the
  repository names no metric.
format: short_answer
rows: 1000
source:
  path: Dataset/SECURE - RERT.tsv
  sha256: 58cbdad2bebc7438ec51b3fdd1d57907cdce9ca2ae1082a935c387c631e1fa94
columns: {question: vulnerability-overview}
pipelines:
  native:
    assumed:
      extract.method: standard
      score.method: rouge
