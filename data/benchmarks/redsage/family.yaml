format: choice
citation: RedSage-Bench, github.com/RISys-Lab/RedSage
licence:
  name: not checked
  limits: Its repository has no licence file. Read the dataset card before you use or share it.
  shareable: false
# Unchecked: no checksum is known, and the columns are those that the authors' loader reads.
source:
  host: huggingface
  repo: RISys-Lab/Benchmarks_CyberSec_RedSageMCQ
columns: {options: answers, answer: solution, drop: [content]}
pipelines:
  # The generative mode, for instruction-tuned and hosted models.
  native:
    documented:
      prompt.shots: 0
      generate.mode: text
      generate.chat_template: true
    code:
      prompt.system: null
      generate.max_tokens: 100
      generate.stop: ["\n"]
      extract.method: redsage
      score.method: exact
      aggregate.denominator: all
    assumed: &assumed
      prompt.template: |-
        Reply directly with the letter of the right option.
        Question: {{ question }}
        {{ options }}
        Answer:
      generate.temperature: 0
  # The log-likelihood mode, for base models.
  native-logprob:
    documented:
      prompt.shots: 0
      generate.mode: logprob
      generate.chat_template: false
    code:
      prompt.system: null
      extract.method: logprob
      score.method: exact
      aggregate.denominator: all
    assumed: *assumed
