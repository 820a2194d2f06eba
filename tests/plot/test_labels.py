import numpy as np
from matplotlib.figure import Figure

from gradwalk.plot._labels import place_labels


def test_three_points_that_touch_in_a_corner_are_all_named():
    """As the most influential rows often do."""
    ax = Figure(figsize=(4.8, 4)).subplots()
    ax.set(xlim=(0, 0.052), ylim=(-2.4, 5.5))
    points = np.array([[0.0056, 4.66], [0.0043, 4.99], [0.0048, 4.70]])
    texts = ["102: 0.0174", "516: 0.0153", "526: 0.0151"]
    place_labels(ax, texts, points, points)
    assert [text.get_text() for text in ax.texts] == texts
