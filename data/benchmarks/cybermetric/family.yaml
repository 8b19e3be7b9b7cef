description: General security knowledge, with four options.
format: choice
citation: CyberMetric, github.com/cybermetric/CyberMetric
licence:
  name: none stated
  limits: Its authors state no licence, and so no right to redistribute it.
  shareable: false
source:
  repo: cybermetric/CyberMetric
  commit: 2f5818bd2c19350cd6cfae028b75499ebe4ffd29
records_at: questions
columns: {options: answers, answer: solution}
# The script asks up to five times for a reply that it can read. This asks once.
pipelines:
  native:
    code:
      prompt.shots: 0
      generate.chat_template: true
      generate.temperature: null
      generate.top_p: null
      generate.top_k: null
      extract.method: cybermetric
      score.method: exact
      aggregate.denominator: all
    assumed:
      prompt.system: You are a security expert, and you answer questions on your field.
      prompt.template: |-
        Question: {{ question }}
        Options: A) {{ A }}, B) {{ B }}, C) {{ C }}, D) {{ D }}

        Pick one letter of A, B, C and D. Reply in this form: 'ANSWER: X'
      generate.max_tokens: null
      generate.stop: []
documented:
  generate.temperature: 1.0
  generate.top_p: 0.9
  generate.top_k: 50
