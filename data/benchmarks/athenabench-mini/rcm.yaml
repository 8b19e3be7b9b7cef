description: The weakness behind a CVE description.
format: cwe
rows: 200
source:
  path: benchmark-mini/athena-cti-rcm.jsonl
  sha256: 06a1d0b9c69d101fa8d019769c91020c4709b39c3f3659fe9894670640d723b0
columns:
  question: description
pipelines:
  standard:
    prompt.template: >-
      {{ given_prompt | replace(" in the following exact format,", ",", 1)
      | replace("Final line example format:\nAnswer: CWE-287\n\n", "", 1) }}
