"""The one reader of users' tables: personas, items, microdata and answers."""

from agentsim.util.tables.cells import cell_text, column_name, typed_column
from agentsim.util.tables.table import Table, TableFormat, read_table, read_tables, table_of_frame

__all__ = [
    "Table",
    "TableFormat",
    "cell_text",
    "column_name",
    "read_table",
    "read_tables",
    "table_of_frame",
    "typed_column",
]
