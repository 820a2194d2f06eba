"""The solvers: direction, step and stopping. They see the data only through questions put to a source.

With n rows x of d features, targets y and sample weights s, each minimises Σ s·ℓ(x·w + b − y) / Σ s + penalty(w).
`select` chooses the method for `fit`, and `minimise` runs it. The *gap* is a bound on how far the objective is
above its minimum.
"""
