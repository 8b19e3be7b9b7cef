description: The CVSS v3.1 vector of a CVE description.
format: cvss
rows: 1000
source:
  path: data/cti-vsp.tsv
  sha256: 43d4ceefe042236a7d0885cb8506bf6537426cf2359eddb2450dd151864a498b
columns: {question: Description}
pipelines:
  standard:
    # The prompt's sample vector is the commonest gold.
    prompt.template: >-
      {{ given_prompt | replace(
      " in the following format:  Example format: CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H",
      ", with the eight metrics in the order above.") }}
  native:
    code:
      score.method: cti-bench-vsp
