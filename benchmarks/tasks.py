"""The public tasks with little data, and English-French sets, in a folder of data."""

from pathlib import Path
from typing import Any, NamedTuple

from tfaf.config.data import Split
from tfaf.data.parallel import HeldOut, ParallelText


class Task(NamedTuple):
    """Names a direction of a corpus. `files` is a pattern of its paths in the data's folder."""

    source: str
    target: str
    files: str

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"

    def reversed(self) -> "Task":
        return self._replace(source=self.target, target=self.source)

    def split(self, data: Path, name: str) -> dict[str, Any]:
        """Returns the settings of a split such as `dev`, whose files may be compressed."""
        paths = []
        for language in (self.source, self.target):
            path = data / self.files.format(split=name, language=language)
            paths.append(str(path if path.exists() else f"{path}.gz"))
        if paths[0] == paths[1]:
            return {"file": paths[0], "columns": [self.source, self.target]}
        return {"source": paths[0], "target": paths[1]}

    def read(self, data: Path, name: str) -> HeldOut:
        return ParallelText(Split.model_validate(self.split(data, name))).held_out()


LITTLE_DATA = (
    Task("chr", "en", "low-resource/chren/{split}.{language}"),
    Task("es", "bzd", "low-resource/americasnlp/bzd/{split}.{language}"),
    Task("es", "hch", "low-resource/americasnlp/hch/{split}.{language}"),
    Task("es", "shp", "low-resource/americasnlp/shp/{split}.{language}"),
    Task("en", "yor", "low-resource/lafand-enyor/{split}.tsv"),
)
ENGLISH_FRENCH = {
    "TED": Task("en", "fr", "mirror/IWSLT15.TED.tst2013.en-fr.{language}.xml"),
    "Hansards": Task("en", "fr", "hansard-enfr/{split}.{language}"),
    "captions": Task("en", "fr", "mirror/val.{language}"),
    "EUR-Lex": Task("en", "fr", "markup/{split}-eurlex.{language}"),
    "TICO-19": Task("en", "fr", "terms/{split}.{language}"),
}
