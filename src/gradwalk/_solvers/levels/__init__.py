"""Fits beside large categories, whose dummy columns are never made and never enter a dense matrix.

The large categories are *absorbed*, and the other features *kept*. The absorbed block of the Hessian is solved by
its structure (`absorbed`), which leaves a small dense problem for the kept features (`kept`): the theorem of Frisch,
Waugh and Lovell. `model` joins the two, and `solve` runs the method for each loss and penalty on it.
"""
