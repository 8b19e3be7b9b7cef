citation: SECURE, github.com/aiforsec/SECURE
licence:
  name: none stated
  limits: Its authors state no licence, and so no right to redistribute it.
  shareable: false
source:
  repo: aiforsec/SECURE
  commit: a2412e8ab4b6051ba7381d4f590cb48d9743c7c8
quoting: false
columns: {answer: Correct Answer, prompt: Prompt}
# No code was released. The assumptions are those of a published audit.
pipelines:
  native:
    documented:
      prompt.template: "{{ given_prompt }}"
      prompt.shots: 0
      score.method: exact
    assumed:
      prompt.system: null
      generate.chat_template: true
      generate.temperature: 0.7
      generate.max_tokens: 1024
      generate.stop: []
      extract.method: secure
      aggregate.denominator: valid
