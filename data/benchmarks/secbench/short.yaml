description: >-
  Short answers, 267 in Chinese and 3 in English. A reconstruction: the authors graded them with a
  model, by a prompt that is not published.
format: short_answer
rows: 270
source:
  path: data/SAQs_270.jsonl
  sha256: f8cddfec58041ddb229ed83e19895082cf8c95251b6c9c9391de5a08b3bbdb3b
columns: {options: [], answer: answer}
pipelines:
  native:
    assumed:
      prompt.template: "{{ question }}"
      generate.max_tokens: 2048
      extract.method: standard
      score.method: elements
