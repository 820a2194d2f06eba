"""The quadratic model beside large categories, whose dummy columns are never made and never enter a dense matrix.

The large categories are *absorbed*, and the other features *kept*. A category has a *slot* for each level, its
baseline included. The largest may have slopes too, each with slots of its own.
By the theorem of Frisch, Waugh and Lovell the fit comes apart, in this order:

- `sums`: one pass over the rows;
- `absorbed`: the categories' block of the Hessian, block `diagonal` for the largest and `crossed` for the others;
- `kept`: the small dense problem that is left;
- `model`: the two together, on which `solve` runs the method for each loss and penalty.
"""
