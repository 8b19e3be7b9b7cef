description: The actor behind a threat report whose names are masked.
format: actor
rows: 50
source:
  path: data/cti-taa.tsv
  sha256: 2f14c3209ea83bd9e7bc456e336d10a78870cfe2b9b4dc3f86ea50621d6f6321
columns: {question: Text}
answers:
  repo: xashru/cti-bench
  commit: 57ce8c246e5fc66a16c6cef743f3a983831b90f0
  path: evaluation/responses/cti-taa-responses.tsv
  sha256: 3d776cf7f36fc9890b9fd728a5df786139ae1ad4fe4413d09c7c1b67044ca764
# No extractor was released: a person read each output.
pipelines:
  native:
    code:
      score.method: cti-bench-taa
      aggregate.denominator: all
    assumed:
      extract.method: cti-bench
