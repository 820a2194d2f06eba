"""Cross-validation, and the choice of penalties by it.

`folds` deals the rows out, and `splits` sets each fold against the rows that train for it. `search` follows a `grid` of
penalties on every split, by the solvers' paths, and `choose` runs the whole job for `fit`.
"""
