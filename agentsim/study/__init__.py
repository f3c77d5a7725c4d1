"""A study, and how its layers of settings become whole conditions."""

from agentsim.study.study import Study

__all__ = ["Study"]
