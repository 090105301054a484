"""What the commands return."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, repr=False)
class Result(Mapping[str, Any]):
    """It prints as the command does, and has the keys of the command's JSON, also as attributes."""

    data: dict[str, Any]
    text: str
    notes: list[str]

    def __getitem__(self, key: str) -> Any:
        return self.data[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.data)

    def __len__(self) -> int:
        return len(self.data)

    def __getattr__(self, key: str) -> Any:
        if key not in self.__dict__.get("data", {}):
            raise AttributeError(key)
        return self.data[key]

    def __repr__(self) -> str:
        return "\n".join([self.text.rstrip(), *(f"Note: {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        heading, _, rest = repr(self).partition("\n")
        return f"<b>{html.escape(heading)}</b><pre>{html.escape(rest)}</pre>"


class Comparison(Result):
    """It is true if the two models agree."""

    def __bool__(self) -> bool:
        return bool(self["same"])


class Report(Result):
    """What `optimize` did."""

    def _repr_html_(self) -> str:
        labels = {"ops": "Ops", "nodes": "Nodes", "functions": "Functions", "file_bytes": "Bytes"}
        rows = [f"<tr><th>{text}<td>{self['before'][key]:,}<td>{self['after'][key]:,}" for key, text in labels.items()]
        table = f"<table><tr><th><th>Before<th>After{''.join(rows)}</table>"
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        details = f"<details><summary>Details</summary><pre>{html.escape(self.text)}</pre></details>"
        return f"<b>Optimized for {html.escape(self['target'])}</b>{table}{notes}{details}"
