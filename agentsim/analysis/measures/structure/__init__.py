"""What `cfa`, `invariance` and `recovery` measure: the fit of an instrument's factor model."""
