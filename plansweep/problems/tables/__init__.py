"""Read tables of transitions from CSV and Parquet files, as people save them."""
