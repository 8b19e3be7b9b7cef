"""The likeliest option, for responses that hold log-probabilities instead of text."""

from collections.abc import Sequence
from functools import partial
from string import ascii_uppercase

from secgauge.tasks.extract import rules
from secgauge.tasks.extract.base import EXTRACTORS, Extraction, Extractor, Response

_MISSING = -100.0


def _likeliest(default_labels: Sequence[str], response: Response) -> Extraction:
    logprobs = dict(
        zip(response.choices or default_labels, response.option_logprobs or (), strict=False)
    )
    # NaN is the one value that differs from itself.
    known = {label: each for label, each in logprobs.items() if each is not None and each == each}
    if not known:
        return Extraction("no_answer", rule="no-logprobs")
    best = max(logprobs, key=lambda label: known.get(label, _MISSING))
    return Extraction("answered", best, rules.LIKELIEST)


def _likeliest_class(response: Response) -> Extraction:
    """Return the likeliest class. Classes tie where no token of the reply tells them apart."""
    found = _likeliest([each.name for each in response.classes], response)
    known = sorted(each for each in response.option_logprobs or () if each is not None)
    is_tie = len(known) > 1 and known[-1] == known[-2]
    return Extraction("ambiguous", rule=rules.RIVALS) if is_tie else found


EXTRACTORS.add("logprob:label", Extractor(_likeliest_class), yields=True)
EXTRACTORS.add("logprob:choice", Extractor(partial(_likeliest, ascii_uppercase)))
EXTRACTORS.add("logprob:true_false", Extractor(partial(_likeliest, "TFX")))
