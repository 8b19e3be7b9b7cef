description: >-
  Security alerts to sort into three classes.
  Model-written; a demonstration, not a benchmark.
format: label
source: triage.jsonl
rows: 30
classes:
  true_positive: The activity took place, and it is an attack.
  benign_positive:
    description: The activity took place, but it was authorised.
    aliases: [benign, benign true positive]
  false_positive:
    description: The rule misfired, and the activity that it looks for did not take place.
    aliases: [false alarm]
