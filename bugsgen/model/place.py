"""A position in a model file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    """A place is where something stands in a model file, for messages."""

    file: str
    line: int
    column: int
    text: str  # the whole line

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The line, with a caret under the column."""
        start = max(0, self.column - 100)
        shown = self.text[start : start + 160].replace("\t", " ")
        return f"  {shown}\n  {' ' * (self.column - 1 - start)}^"
