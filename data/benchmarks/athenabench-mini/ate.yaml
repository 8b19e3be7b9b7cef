description: The one ATT&CK technique in an attack scenario.
format: techniques
rows: 100
source:
  path: benchmark-mini/athena-cti-ate.jsonl
  sha256: 3a1788f9d951cf56a99e806edfc5a36a5b40a2ef64b34292b16ebcde871ede30
columns:
  question: scenario
  drop: [prompt_hash, description]
  hidden: [technique_id]
pipelines:
  standard:
    prompt.template: >-
      {{ given_prompt | replace(" in the following exact format,", ",", 1)
      | replace("Final line example format:\nAnswer: T1059\n\n", "", 1) }}
  native:
    code:
      score.method: set-exact
