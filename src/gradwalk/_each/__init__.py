"""`fit_each`: one model for each group of rows, or for each of several targets.

Each model is what `fit` gives on its own rows, and for most options it is made by that very call. Squared loss also
has a shared way, from one pass for all the models' moments.
"""
