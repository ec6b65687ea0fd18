"""Statistics, figures, the static report and the live dashboard."""
