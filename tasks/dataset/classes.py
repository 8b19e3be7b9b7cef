"""The classes of a benchmark that declares none, from the golds of its whole file."""

from collections import Counter
from collections.abc import Iterable

from secgauge.schemas.benchmark import Benchmark
from secgauge.schemas.classes import LONGEST_NAME, MOST_CLASSES, LabelClass, class_key
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.dataset.layout import find_layout, missing_column, text_of
from secgauge.tasks.dataset.rows import selected_rows, table_of
from secgauge.tasks.dataset.sources import local_file
from secgauge.tasks.formats import FORMATS

_FEWEST_USES = 2
_MOST_INFERRED = 30


def with_classes(benchmark: Benchmark) -> Benchmark:
    """Return the benchmark with its classes, if its format has any."""
    if benchmark.classes or not FORMATS.get(benchmark.format).has_classes:
        return benchmark
    if benchmark.source.repo or benchmark.answers:
        raise BadInputError(f"{benchmark.name}: add `classes` to its definition.")
    path = local_file(benchmark.source)
    table = table_of(benchmark, path)
    column = find_layout(benchmark.columns, table.columns, path).answer
    if column is None:
        raise missing_column("answer", table.columns, path)
    of_format = {name: value for name, value in benchmark.where.items() if name == "format"}
    numbers = selected_rows(benchmark.model_copy(update={"where": of_format}), table, path)
    names = class_counts(text_of(table.rows[number].get(column)) for number in numbers)
    if not 2 <= len(names) <= MOST_CLASSES or max(map(len, names)) > LONGEST_NAME:
        raise BadInputError(f"{path}: the golds do not show the classes. List them in `classes`.")
    classes = tuple(LabelClass(name=name) for name in names)
    return benchmark.model_copy(update={"classes": classes})


def class_counts(golds: Iterable[str]) -> dict[str, int]:
    """Return how many golds each class has, by its commonest spelling, in alphabetical order."""
    spellings: dict[str, Counter[str]] = {}
    for gold, count in Counter(" ".join(gold.split()) for gold in golds).items():
        if gold:
            spellings.setdefault(class_key(gold), Counter())[gold] = count
    return {
        max(sorted(each), key=each.__getitem__): each.total()
        for _, each in sorted(spellings.items())
    }


def look_like_classes(golds: Iterable[str]) -> bool:
    """Return whether the golds are a few short texts that repeat."""
    counts = class_counts(golds)
    return (
        2 <= len(counts) <= _MOST_INFERRED
        and sum(counts.values()) >= _FEWEST_USES * len(counts)
        and max(map(len, counts)) <= LONGEST_NAME
    )
