"""What `robustness` and `deliberation` measure: how the answers change between conditions."""
