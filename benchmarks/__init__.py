"""Benchmarks. Each measures agentsim beside a baseline, in the same run."""
