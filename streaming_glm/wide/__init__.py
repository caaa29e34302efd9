"""Models too wide for full curvature, which keep one curvature value a term. See docs/wide.md.

where the rows are:  census → layout → measures → sums
on the driver:       solver → search → objective (+ prior, past) → table (in a store) → estimate
"""
