"""What `effects` measures: an experiment's outcomes, who was in which arm, and the differences."""
