"""From the user's columns to blocks of the design matrix."""
