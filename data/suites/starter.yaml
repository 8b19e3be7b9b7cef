name: starter
description: >-
  Two small local models on 80 model-written items, in every answer format.
  A demonstration, not a benchmark.
models:
  - hf:HuggingFaceTB/SmolLM2-135M-Instruct
  - hf:HuggingFaceTB/SmolLM2-360M-Instruct
benchmarks:
  - starter/choice
  - starter/multi-choice
  - starter/true-false
  - starter/cwe
  - starter/cvss
  - starter/techniques
  - starter/mitigations
  - starter/actor
set:
  # Enough for a CVSS vector, and small enough for a laptop's processor.
  generate.max_tokens: 48
pipelines:
  - standard
  # The same responses, read by the rule that CTI-Bench published: a score belongs to its pipeline.
  - name: last-letter
    benchmarks: [starter/choice]
    set: {extract.method: cti-bench}
