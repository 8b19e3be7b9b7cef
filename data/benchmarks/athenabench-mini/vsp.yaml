description: The CVSS v3.1 vector of a CVE description.
format: cvss
rows: 200
source:
  path: benchmark-mini/athena-cti-vsp.jsonl
  sha256: d8276c402adf599f7ddc37d8a8ac089a41c156d3cdeec9b57e2349386c35e72f
columns:
  question: description
  hidden: [vector_score, severity]
pipelines:
  standard:
    prompt.template: >-
      {{ given_prompt | replace(" in the following exact format,", ",", 1)
      | replace("Final line example format:\nAnswer: CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H\n\n", "", 1) }}
  native:
    code:
      score.method: athenabench-vsp
      aggregate.denominator: valid
