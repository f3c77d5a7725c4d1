"""The nouns: personas, instruments, conditions, calls and what is recorded of them."""
