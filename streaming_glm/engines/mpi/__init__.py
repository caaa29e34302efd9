"""Rows on MPI ranks. Rank 0 runs the solver; every rank, 0 too, reduces its own share."""
