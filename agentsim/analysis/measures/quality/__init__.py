"""What `verdict`, `stability` and `identifiability` measure: signal, noise and spread."""
