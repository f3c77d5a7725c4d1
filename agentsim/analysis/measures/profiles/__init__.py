"""What `pci`, `curves` and `scaling` measure: how the answers follow from the profiles."""
