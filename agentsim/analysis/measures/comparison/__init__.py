"""Personas beside real people: what both answered, and what `fidelity` and `rectify` make of that."""
