"""What several analyses measure in the same way."""
