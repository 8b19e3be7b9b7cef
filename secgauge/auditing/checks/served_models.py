"""The check that one served model is behind a cell's responses, and one behind each judge."""

from secgauge.auditing.base import CHECKS, NEEDS_RESPONSES, SERVED_MODELS, Finding
from secgauge.auditing.subject import Subject
from secgauge.tasks.aggregate.served_models import COLUMNS, serving_of


def served_models(subject: Subject) -> Finding:
    if not subject.has_responses:
        return NEEDS_RESPONSES
    cell = subject.cell
    responses = cell.samples(*COLUMNS)
    serving = serving_of(subject.spec, responses, cell.calls(of_prompts=False))
    if not serving.mixtures and responses["served_model"].is_null().all():
        return Finding.not_assessed("The responses do not name the model that served them.")
    if not serving.mixtures:
        return Finding.clear(" ".join(serving.remarks) or "No reply names a second served model.")
    first = serving.mixtures[0]
    return Finding(
        "found",
        " ".join(each.evidence for each in serving.mixtures),
        "high",
        fix=first.fix,
        item_ids=list(dict.fromkeys(item for each in serving.mixtures for item in each.item_ids)),
        cause=f"{SERVED_MODELS}:{first.model}",
        summary="One score mixes the replies of several served models.",
    )


CHECKS.add(SERVED_MODELS, served_models, yields=True)
