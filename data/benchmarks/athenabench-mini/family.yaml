citation: AthenaBench, Athena Security Group, arXiv 2511.01144
licence:
  name: Athena Security Group Academic Research License
  limits: >-
    For academic research and education only, with credit to Athena Security Group.
    Commercial use needs their written consent.
  shareable: false
source:
  repo: Athena-Software-Group/athenabench
  commit: f7706938e35c0390757ac74a9b3e8ee8a0ff23d3
columns: {answer: answer, prompt: prompt, drop: [prompt_hash]}
# Each prompt shows a sample last line that is a valid answer. The standard pipeline takes it out.
# The authors set no token limit for hosted models, and 2,048 for local ones.
pipelines:
  native:
    code:
      prompt.template: "{{ given_prompt }}"
      prompt.system: null
      prompt.shots: 0
      generate.chat_template: true
      generate.temperature: 0
      generate.max_tokens: null
      generate.stop: []
      extract.method: athenabench
      score.method: exact
      aggregate.denominator: all
