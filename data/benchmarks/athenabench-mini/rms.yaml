description: The ATT&CK mitigations for an attack scenario.
format: mitigations
rows: 100
source:
  path: benchmark-mini/athena-cti-rms.jsonl
  sha256: fafa6facee0911b80cbc337a9bf368f1f85f3d769fdae9aa4171c7effc66e308
columns:
  question: scenario
  drop: [prompt_hash, description]
  hidden: [technique_id]
pipelines:
  standard:
    prompt.template: >-
      {{ given_prompt | replace(" in the following exact format,", ",", 1)
      | replace("Final line example format:\nAnswer: M1037, M1041\n\n", "", 1) }}
  native:
    code:
      score.method: set
