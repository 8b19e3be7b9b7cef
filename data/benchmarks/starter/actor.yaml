description: >-
  Public attributions whose threat actor is to be named.
  Model-written; a demonstration, not a benchmark.
format: actor
source: actor.jsonl
rows: 8
pipelines:
  standard:
    # Each item lists its actor's other names, so no table of actors is downloaded.
    score.method: actor-exact
