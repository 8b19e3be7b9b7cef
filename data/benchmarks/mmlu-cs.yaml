description: The computer-security subject of MMLU.
format: choice
rows: 100
citation: MMLU, github.com/hendrycks/test
licence: MIT
# The checksums pin a third party's CSV copies, for mirrors. A download is unchecked.
source:
  host: huggingface
  repo: cais/mmlu
  config: computer_security
  split: test
  path: computer_security/test-00000-of-00001.parquet
  mirror_path: HaeChan0305/MLILAB-FedLLM/data/mmlu/test/computer_security_test.csv
  mirror_sha256: f4b8b8f107144acd0c2b343553986c161a759cd459706cb72f9bb72752655162
shots:
  host: huggingface
  repo: cais/mmlu
  config: computer_security
  split: dev
  path: computer_security/dev-00000-of-00001.parquet
  mirror_path: HaeChan0305/MLILAB-FedLLM/data/mmlu/dev/computer_security_dev.csv
  mirror_sha256: 029054135a2122654866880966bb9c81b16b1301caae5a1d18092093b223caa7
key_base: 0
columns: {drop: [subject]}
# The script leaves two spaces before the subject's name.
pipelines:
  native:
    code:
      prompt.template: "{{ question }}\n{{ options }}\nAnswer:"
      prompt.system: null
      prompt.shots: 5
      prompt.shot_style: inline
      prompt.shot_answer: " {{ answer }}"
      generate.mode: logprob
      generate.chat_template: false
      generate.temperature: 0
      generate.max_tokens: 1
      generate.stop: []
      extract.method: logprob
      score.method: exact
      aggregate.denominator: all
    assumed:
      prompt.preamble: Here are multiple-choice questions, with their answers, on  computer security.
