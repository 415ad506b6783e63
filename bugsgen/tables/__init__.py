"""Files, DataFrames and arrays as tables whose cells remember where they came from.

pandas is imported only when a table is read, so that a model without files loads quickly.
"""

from bugsgen.tables.formats import read_table
from bugsgen.tables.spelling import BLANKS, as_text, fold, inert, matcher, to_number
from bugsgen.tables.table import Table, frame_table

__all__ = ["BLANKS", "Table", "as_text", "fold", "frame_table", "inert", "matcher", "read_table", "to_number"]
