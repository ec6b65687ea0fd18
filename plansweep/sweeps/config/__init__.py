"""From overrides and studies to one resolved config for each cell."""
