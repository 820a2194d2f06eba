"""Fits beside large categories, whose dummy columns are never made and never enter a dense matrix.

The large categories are *absorbed*, and the other features *kept*. A category has a *slot* for each level, its
baseline included. By the theorem of Frisch, Waugh and Lovell the fit comes apart, in this order:

- `sums`: one pass over the rows;
- `absorbed`: the categories' block of the Hessian, solved by its structure;
- `complement` and `kept`: the small dense problem that is left;
- `model`: the two together, as a quadratic model;
- `solve`: the method for each loss and penalty, of which the iterative ones are `profile` and `interior`.
"""
