"""The sections of a page that every kind shares, and their parts."""
