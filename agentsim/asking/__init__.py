"""From a study to requests, and from samples to readings. Nothing here calls or stores."""
