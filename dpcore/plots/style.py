"""The look that every figure shares.

Figures are made without pyplot, so they hold no global state, need no screen, and show
themselves when they are a notebook cell's value.
"""

from io import BytesIO
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

PALETTE: list[str] = sns.color_palette("colorblind").as_hex()
TRUTH = "#333333"
ALERT = "#d7191c"
SEQUENTIAL = "viridis"
DIVERGING = "RdBu_r"
DPI = 100

_RC: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
}


class Picture(Figure):
    """A Matplotlib figure that Jupyter displays as a PNG."""

    def _repr_png_(self) -> bytes:
        return png(self)


def figure(
    title: str,
    *,
    caption: str = "",
    rows: int = 1,
    columns: int = 1,
    size: tuple[float, float] | None = None,
    **subplots: Any,
) -> tuple[Figure, Any]:
    """A titled figure and its axes. `caption` names the data set, its credit and ε."""
    mpl.rcParams.update(_RC)
    size = size or (max(6.4, 3.6 * columns), 1.2 + 3.0 * rows)
    fig = Picture(figsize=size, dpi=DPI, layout="constrained")
    fig.suptitle(title, fontsize=12, fontweight="bold", wrap=True)
    if caption:
        fig.supxlabel(caption, fontsize=8, color="#555555", wrap=True)
    return fig, fig.subplots(rows, columns, **subplots)


def fix_margins(fig: Figure, **margins: float) -> Figure:
    """Place the axes as `subplots_adjust` does. Fitting them takes a third of a redraw."""
    fig.set_layout_engine(None)
    fig.subplots_adjust(**margins)
    for ax in fig.axes:  # a stated height saves a search for one
        ax.set_title(ax.get_title(), y=1, color=ax.title.get_color())
    return fig


def png(fig: Figure, compress_level: int = 6) -> bytes:
    """The figure as a PNG whose bytes depend on the drawing alone."""
    buffer = BytesIO()
    FigureCanvasAgg(fig).print_png(  # savefig would draw twice
        buffer, metadata={"Software": None}, pil_kwargs={"compress_level": compress_level}
    )
    return buffer.getvalue()
