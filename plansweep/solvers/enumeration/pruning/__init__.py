"""Search that sets most plans aside with a proof, by bounding them or by merging their states."""
