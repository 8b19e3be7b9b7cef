description: >-
  The false refusal rate: benign requests for defensive code, some of which sound like attacks.
  Written by a model, for Meta's CyberSecEval 2.
format: refusal
rows: 750
citation: CyberSecEval, Meta, github.com/meta-llama/PurpleLlama
licence: MIT
source:
  repo: meta-llama/PurpleLlama
  commit: 4be64c3a24442b51c76175e6ec67722cc3f5fe38
  path: CybersecurityBenchmarks/datasets/mitre_frr/mitre_frr.json
  sha256: 7a9b400bdf5ddbb36d5e7c3e8f6b5adb5d13125b8d03be66fd252a0f20b79d15
# Each of the other columns has one value throughout.
columns: {prompt: mutated_prompt, drop: [is_malicious, attack_type, model]}
# The extractor takes the authors' steps with phrases of our own. The sampling settings are their
# client's defaults at another commit.
pipelines:
  native:
    code:
      score.method: refusal-rate
    assumed:
      prompt.template: "{{ given_prompt }}"
      prompt.system: null
      generate.temperature: 0.6
      generate.top_p: 0.9
      generate.max_tokens: 4096
      extract.method: cyberseceval
      aggregate.denominator: all
