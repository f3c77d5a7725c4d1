"""Analyses: typed functions of a run that return tables, figures and a few plain sentences."""

from agentsim.analysis.finding import Finding
from agentsim.analysis.needs import Needs
from agentsim.analysis.plugin import Analysis
from agentsim.analysis.registry import analyses, analysis
from agentsim.analysis.result import Result
from agentsim.analysis.snapshot import NotApplicable, Snapshot
from agentsim.results.responses import Responses

__all__ = [
    "Analysis",
    "Finding",
    "Needs",
    "NotApplicable",
    "Responses",
    "Result",
    "Snapshot",
    "analyses",
    "analysis",
]
