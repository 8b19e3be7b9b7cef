"""A few sentences of free text. The gold is the reference answer, as it was written."""

from secgauge.tasks.formats.base import FORMATS, Format

FORMATS.add(
    "short_answer",
    Format(
        "{{ question }}\n\nAnswer in a few sentences, in the language of the question.",
        "elements",
        needs_key=False,
        reference_columns=("elements", "forbidden"),
    ),
)
