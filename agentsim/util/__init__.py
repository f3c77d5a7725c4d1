"""Plumbing: tables, files, fetching, seeds and limits."""
