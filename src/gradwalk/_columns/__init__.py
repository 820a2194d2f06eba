"""Columns to numbers, by one driver for files, frames, Dask, prediction and plots.

    chunks ── batches ─┬─ profile ── inputs ── row counts ── recipe ─┐
                       └────────────────── encoder ──────────────────┴─ design matrix

A *batch* is some rows with their columns as numbers or as coded text. The batches' *profiles* add up, and decide once
for the whole table what each column is: an *input* that is a number, a date or a category. *Row counts* of the usable
rows then find the levels and the means, and any cells that cannot be read. The *recipe* records it all, and turns any
batch into a matrix. A *label* is a row's group or cluster, and a *level* is a category's value.

Importing this package loads nothing, so that a fit on arrays needs no Arrow.
"""
