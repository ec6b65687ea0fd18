"""From resolved configs to jobs, and from jobs to stored rows."""
