"""`fit_each`: one model for each group of rows, or for each of several targets.

Each model comes from the driver that `fit` uses. With squared loss, their minima are first found from shared passes.
"""
