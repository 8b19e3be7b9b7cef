description: The ATT&CK techniques in a description of malware.
format: techniques
rows: 60
source:
  path: data/cti-ate.tsv
  sha256: 79e5354a5c6aae0c979389786853e768201f8d129fb0f0ca5af392555f238f28
columns: {question: Description}
# No extractor or scorer was released.
pipelines:
  native:
    assumed:
      extract.method: standard
      score.method: set-exact
      aggregate.denominator: all
