"""Workers on Ray: a private one for a run, a running cluster, or its Jobs server."""
