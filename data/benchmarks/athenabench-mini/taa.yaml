description: The actor behind an anonymized incident summary.
format: actor
rows: 50
source:
  path: benchmark-mini/athena-cti-taa.jsonl
  sha256: 0575ba81bbda092b4ca365052cb409e254aa5ff0293609b3af610cfda948485d
columns:
  question: description
  hidden: [url]
pipelines:
  standard:
    prompt.template: >-
      {{ given_prompt | replace(" in the following exact format,", ",", 1)
      | replace("Final line example format:\nAnswer: Lazarus\n\n", "", 1) }}
  native:
    code:
      score.method: athenabench-taa
