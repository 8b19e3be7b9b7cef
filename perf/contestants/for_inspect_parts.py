"""Inspect on several files and models at once: FILES MODELS CONNECTIONS, each split by commas."""

import sys

from inspect_ai import Task, dataset, eval, scorer, solver

files, models, connections = sys.argv[1:]
fields = dataset.FieldSpec(input="question", target="answer")
tasks = [
    Task(
        dataset.json_dataset(path, fields), solver=solver.multiple_choice(), scorer=scorer.choice()
    )
    for path in files.split(",")
]
logs = eval(tasks, models.split(","), max_connections=int(connections), display="none")
sys.exit(any(log.status != "success" for log in logs))
