import json
import sys
from pathlib import Path

from sayf_eval import cli, registry, task

rows = map(json.loads, Path("items.jsonl").read_text().splitlines())
samples = [task.Sample(place, row["prompt"], row["answer"]) for place, row in enumerate(rows)]
registry.register(task.Task(name="timed", task_type="mcq", loader=lambda: samples, max_tokens=16))
sys.exit(cli.main())
