"""Cross-validation, and the choice of penalties by it.

`folds` deals the rows out, and a `Split` is one fold against the rest. A *path* fits a split's training rows at one
penalty after another. `search` follows a path on every split, and `choose` runs the whole job for `fit`.
"""
