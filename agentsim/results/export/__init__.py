"""Writing tables to files, by their extension."""

from agentsim.results.export.codebook import Codebook
from agentsim.results.export.formats import check_format, write_table

__all__ = ["Codebook", "check_format", "write_table"]
