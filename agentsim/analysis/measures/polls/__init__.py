"""What `frequencies` measures: shares and means, weighted or raked to a population's margins."""
