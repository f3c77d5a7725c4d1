"""The analyses that ship. Each measures, then judges, then draws."""
