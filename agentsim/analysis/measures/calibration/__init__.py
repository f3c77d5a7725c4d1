"""What `calibrate` measures: people's known shares, and the personas' errors on them."""
