"""Running requests: order, concurrency, retries, budget, and storing each reply as it comes."""
