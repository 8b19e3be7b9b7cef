description: Threat-intelligence knowledge, with five options.
format: choice
rows: 300
source:
  path: benchmark-mini/athena-cti-mcq-3k.jsonl
  sha256: 102794130493cfebdce1677c6f2cd8275c348de675ee7a60526dc86976535a7b
columns:
  drop: [prompt_hash, correct_answer, updated_answer, url_id, processed_path, raw_path, char_count,
    question_count_planned]
  hidden: [explanation, url]
pipelines:
  standard:
    prompt.template: >-
      {{ given_prompt | replace(" in the following exact format,", ",", 1)
      | replace("Final line example format:\nAnswer: C\n\n", "", 1) }}
