"""A model for people to look at: notebook tables, plots, and a page that has them all."""
