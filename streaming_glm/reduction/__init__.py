"""Reduces rows to summaries that merge. This code runs wherever the rows are."""
