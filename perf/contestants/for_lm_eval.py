"""lm-eval's quickest way: its Python API, with its own thousands of tasks left unindexed."""

import json
import sys
from pathlib import Path

import lm_eval
from lm_eval.tasks import TaskManager

# lm-eval compiles a Jinja template anew for each item. A bare column name avoids that.
FIELD = "{{{{{}}}}}" if sys.argv[3] == "templates" else "{}"
LETTER = [{"function": "regex", "regex_pattern": ": ([A-D])"}, {"function": "take_first"}]
TASK = {
    "task": "timed",
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": "items.jsonl"},
    "test_split": "train",
    "output_type": "generate_until",
    "doc_to_text": FIELD.format("prompt"),
    "doc_to_target": FIELD.format("answer"),
    "filter_list": [{"name": "letter", "filter": LETTER}],
    "metric_list": [{"metric": "exact_match"}],
}

Path("lm_eval_tasks").mkdir(exist_ok=True)
Path("lm_eval_tasks/timed.yaml").write_text(json.dumps(TASK))
endpoint = {"base_url": f"{sys.argv[1]}/chat/completions", "num_concurrent": int(sys.argv[2])}
outcome = lm_eval.simple_evaluate(
    "local-chat-completions",
    {"model": "timed", **endpoint},
    ["timed"],
    apply_chat_template=True,
    task_manager=TaskManager(include_path="lm_eval_tasks", include_defaults=False),
)
print(outcome["results"])
