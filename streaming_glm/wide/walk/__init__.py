"""The quickest update, for logistic regression on sparse rows: one visit to each row's terms.

gathered rows → learner (within limits, with tuning) → stretch → loops (over lanes)
              → a table, read by a rule
"""
