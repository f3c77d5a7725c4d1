"""Jinja templates for asking and for writing profiles."""
