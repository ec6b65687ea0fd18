"""What Python programs call. The `plansweep` package exports it."""
