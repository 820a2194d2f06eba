"""Paths: the fits of one `Problem` at a falling series of penalties, each begun from the last.

Each method is a `PenaltyPath`, and `method.PathMethod` chooses among them. Paths know nothing of folds.
"""
