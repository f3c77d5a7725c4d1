"""Analyses: typed functions of a run that return tables, figures and a few plain sentences."""

from agentsim.analysis.registry import Analysis, Needs, analyses, analysis
from agentsim.analysis.result import Result
from agentsim.analysis.snapshot import NotApplicable, Snapshot
from agentsim.results.responses import Responses

__all__ = ["Analysis", "Needs", "NotApplicable", "Responses", "Result", "Snapshot", "analyses", "analysis"]
