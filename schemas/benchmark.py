"""A benchmark: where its items come from, their answer format, and its own pipelines."""

from typing import Literal

from pydantic import Field, JsonValue

from secgauge.schemas.pipeline import Origin
from secgauge.schemas.spec import Spec


class Licence(Spec):
    name: str
    limits: str | None = Field(None, description="Shown before the first download.")
    shareable: bool = Field(True, description="Whether a bundle may carry the questions' text.")


class Source(Spec):
    """One file: in a repository on GitHub or Hugging Face or, with no `repo`, on this machine."""

    path: str
    host: Literal["github", "huggingface"] = "github"
    repo: str | None = None
    commit: str | None = None
    sha256: str | None = None


class Declared(Spec):
    """A pipeline field as a benchmark defines it."""

    value: JsonValue
    origin: Origin


class Benchmark(Spec):
    name: str
    format: str
    source: Source
    description: str | None = None
    licence: Licence | None = None
    citation: str | None = None
    rows: int | None = None
    private: bool = False
    pipelines: dict[str, dict[str, Declared]] = Field(
        {}, description="For each pipeline, the fields in which it departs from the standard."
    )
    documented: dict[str, JsonValue] = Field(
        {}, description="What the authors' paper or README gives, where their code differs."
    )

    @property
    def family(self) -> str:
        return self.name.partition("/")[0]
