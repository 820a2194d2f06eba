"""Columns to numbers, by one driver for files, frames, Dask, prediction and plots.

    chunks ── batches ─┬─ profile ── inputs ── counts ── recipe ─┐
                       └──────────────── encoder ────────────────┴─ design matrix

A *batch* is some rows with their columns as numbers or as coded text. The batches' *profiles* add up, and decide what
each column is: an *input* that is a number, a date or a category. *Counts* of the usable rows then find the levels
and the means. The *recipe* records it all, and turns any batch into a matrix.

Importing this package loads nothing, so that a fit on arrays needs no Arrow.
"""
