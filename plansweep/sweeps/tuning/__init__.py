"""Search for each solver's best parameters on seeds of their own, with one budget for all."""
