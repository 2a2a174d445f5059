from dataclasses import dataclass


@dataclass(frozen=True)
class Hit:
    document_id: int
    base_id: int | None  # None for an attachment
    title: str
    start: int  # in the document's text
    end: int
    page: int | None
    headings: tuple[str, ...]
    text: str  # from `start` to `end`, after the table's header if it starts among rows
