"""Draw the README's picture, from the generated pizzeria data: `python docs/images/draw_descent.py`."""

from pathlib import Path

from matplotlib.figure import Figure

import gradwalk as gw

here = Path(__file__).resolve().parent
table = gw.read(here.parents[1] / "data" / "pizzeria.txt")

figure = Figure((10.5, 4.3), layout="constrained")
valley, line = figure.subplots(1, 2, width_ratios=(5, 4), gridspec_kw={"wspace": 0.06})
gw.plot.descent(gw.train(table, iterations=20_000, lr=0.001), table, ax=valley)
gw.plot.predictions(gw.fit(table), table, ax=line)
line.set_xlabel("Reservations (generated data)")
figure.savefig(here / "descent.png", dpi=150, metadata={"Software": None})
