"""`train` and `hill_climb`: the textbook's descents, step for step, by the cheapest route to the same iterates.

Method: w ← w − rate·gradient, on all the rows or on batches of them (Robbins and Monro 1951), with momentum (Polyak
1964; Sutskever et al. 2013) or Adam (Kingma and Ba 2015) if asked. `reference.py` is the same in plain Python.
Squared loss is a quadratic, so after one pass for the moments a full-batch update costs d² rather than n·d.

Stopping rule: none. It makes the updates asked for, unless the loss overflows or a climb has nowhere to go.
"""
