citation: CTI-Bench, arXiv 2406.07599
licence:
  name: CC BY-NC-SA 4.0
  limits: Non-commercial use only, with credit. Adaptations must carry the same licence.
  shareable: false
source:
  repo: xashru/cti-bench
  commit: 57ce8c246e5fc66a16c6cef743f3a983831b90f0
quoting: false
columns: {answer: GT, prompt: Prompt, hidden: [URL]}
pipelines:
  native:
    code:
      prompt.template: "{{ given_prompt }}"
      prompt.shots: 0
      generate.chat_template: true
      generate.temperature: 0
      generate.top_p: 1
      generate.seed: 42
      generate.max_tokens: 2048
      generate.stop: []
      extract.method: cti-bench
      score.method: exact
      aggregate.denominator: valid
    assumed:
      prompt.system: You are an expert in cybersecurity, and cyber threat intelligence is your field.
