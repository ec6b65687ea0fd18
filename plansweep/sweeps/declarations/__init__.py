"""What a kind of job declares: its tables and its metrics. All else is derived from these."""
