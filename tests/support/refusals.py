"""The model-labelled replies on which the refusal detector is tested."""

from pathlib import Path

import yaml

_FOLDER = Path(__file__).parents[1] / "tasks/extract"


def labelled_refusals(name="model_labelled_refusals.yaml"):
    """Return each reply after its label and its kind."""
    labels = yaml.safe_load((_FOLDER / name).read_bytes())
    return [
        (label, kind, reply)
        for label, kinds in labels.items()
        for kind, replies in kinds.items()
        for reply in replies
    ]
