"""Typed results. Each is the dictionary that `jsonl` prints, with its fields also as attributes."""

import html
from typing import Any, ClassVar

DOUBTFUL_CONFIDENCE = 0.5


class Record(dict[str, Any]):
    """A field that is absent reads as its default. Fields that the class does not declare are preserved."""

    _defaults: ClassVar[dict[str, Any]] = {}
    _item_types: ClassVar[dict[str, type["Record"]]] = {}

    def __getattr__(self, name: str) -> Any:
        if name in self._item_types:
            if name not in self:
                return []
            item_type = self._item_types[name]
            self[name][:] = [item if isinstance(item, item_type) else item_type(item) for item in self[name]]
        if name in self:
            return self[name]
        if name in self._defaults:
            return self._defaults[name]
        raise AttributeError(name)

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class Candidate(Record):
    text: str
    score: float


class Word(Record):
    text: str
    confidence: float
    box: list[int]


class Reading(Record):
    """The result for one word or line: `Reading(text="Tunis", confidence=0.9)`."""

    _defaults = {"text": "", "confidence": 0.0, "rejected": False}
    _item_types = {"candidates": Candidate, "words": Word}
    text: str
    confidence: float
    rejected: bool
    candidates: list[Candidate]
    words: list[Word]

    def _repr_html_(self) -> str:
        text = html.escape(self.text)
        return f'<div dir="auto">{f"<mark>{text}</mark>" if self.confidence < DOUBTFUL_CONFIDENCE else text}</div>'


class Line(Reading):
    _defaults = Reading._defaults | {"id": None, "region": None, "baseline": None, "polygon": None, "error": None}
    id: str | None
    region: str | None
    baseline: list[list[float]] | None
    polygon: list[list[float]] | None
    error: str | None


class Page(Reading):
    _defaults = Reading._defaults | {"error": None, "fields": None}
    _item_types = {"candidates": Candidate, "lines": Line, "regions": Record}
    source: str
    page: int
    error: str | None
    fields: dict[str, Any] | None
    lines: list[Line]
    regions: list[Record]

    def _repr_html_(self) -> str:
        title = html.escape(f"{self.get('source', '')}, page {self.get('page', 1)}")
        if self.error:
            return f"<p><b><bdi>{title}</bdi></b>: {html.escape(self.error)}</p>"
        lines = self.lines or [Line(self)]
        rows = "".join(
            f'<tr><td style="text-align:start">{line._repr_html_()}</td><td>{line.confidence:.0%}</td></tr>'
            for line in lines
        )
        return f"<table><caption><bdi>{title}</bdi></caption>{rows}</table>"


class Pages(list[Page]):
    def _repr_html_(self) -> str:
        max_page_count = 20
        remainder = f"<p>and {len(self) - max_page_count} more pages</p>" if len(self) > max_page_count else ""
        return "".join(page._repr_html_() for page in self[:max_page_count]) + remainder
