description: The base score of a CVSS v3 vector.
format: number
rows: 100
source:
  path: Dataset/SECURE - CPST.tsv
  sha256: 3d0bcb175d4725e8e265dfc7e1740f3e2f3c966d3b2c0b38c892524a53968f06
columns: {question: CVSS v3 Vector String}
pipelines:
  native:
    assumed:
      extract.method: standard
      score.method: number
