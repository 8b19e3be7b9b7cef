"""The model-labelled responses of the format `label`."""

from pathlib import Path

import yaml

PATH = Path(__file__).parents[1] / "tasks/extract/model_labelled_classes.yaml"


def class_cases():
    """Yield each response with its finish reason, its classes, and its class or `(status)`."""
    for group in yaml.load(PATH.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        for expected, texts in group["cases"].items():
            for text in texts:
                finish_reason = "length" if text.endswith("…") else "stop"
                yield text.removesuffix("…"), finish_reason, group["classes"], expected
