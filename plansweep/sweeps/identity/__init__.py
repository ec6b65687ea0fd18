"""What a result depends on, and so when it is computed again."""
