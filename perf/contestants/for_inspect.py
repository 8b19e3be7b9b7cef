from inspect_ai import Task, dataset, scorer, solver, task


@task
def timed() -> Task:
    fields = dataset.FieldSpec(input="question", target="answer")
    return Task(
        dataset.json_dataset("items.jsonl", fields),
        solver=solver.multiple_choice(),
        scorer=scorer.choice(),
    )
