"""Models too wide for full curvature, which keep one curvature value a term. See docs/wide.md.

where the rows are:  census → layout → measures → sums
on the driver:       solver → batch → step (a sweep), or else search (over an objective)
                     → table (in a store) → estimate

Logistic regression on sparse rows takes a short cut from the solver to the table: see `walk`.
"""
