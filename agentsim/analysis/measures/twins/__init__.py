"""What `accuracy` measures: how well twins, and their rivals, predict each person."""
