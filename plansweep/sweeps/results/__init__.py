"""The one path by which summaries, reports and the tuner read a result folder."""
