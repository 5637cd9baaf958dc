"""A coil's steps one above the other, on one axis: thermal map, gradient, projection, and edges."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from coilscan.kernels.settings import Settings
from coilscan.stream.store.pictures import NO_READING_COLOUR, THERMAL_COLOURS, draw_map
from coilscan.stream.store.thermal import colour_range, keep_extremes, reduce_coil
from coilscan.stream.studies.grading import Grade
from coilscan.stream.studies.report_page import AMBER, BLUE, GREEN, GREY, INK, RED, Html, picture
from coilscan.stream.studies.report_trace import Event, Floats, Trace, gradient_map

# Fewer than the page has pixels, or a browser would drop some cells and with them a spot.
_CELLS_ALONG, _CELLS_ACROSS = 1000, 132
_WIDTH_IN = 12
_LEFT, _WIDE = 0.06, 0.86
_HEIGHTS_IN = 2.0, 1.4, 1.6, 1.0
_BETWEEN_IN, _TOP_IN, _BOTTOM_IN = 0.42, 0.65, 0.5
_GRADIENT_COLOURS = colormaps["RdBu_r"].with_extremes(bad=NO_READING_COLOUR)


def coil_figure(trace: Trace, settings: Settings, grade: Grade | None) -> Html:
    heights = _HEIGHTS_IN if grade else _HEIGHTS_IN[:3]
    total = sum(heights) + _BETWEEN_IN * (len(heights) - 1) + _TOP_IN + _BOTTOM_IN
    edges = np.array([event["position"] for event in trace.events if event["event"] == "edge"])
    cells, along, across = reduce_coil(trace.coil, _CELLS_ALONG, _CELLS_ACROSS)
    gradient = gradient_map(trace, settings.window, along, across)
    shape, reach = trace.coil.samples.shape, _reach(trace, edges, settings.window)

    def draw(figure: Figure) -> None:
        panels, top = [], total - _TOP_IN
        for height in heights:
            panels.append(figure.add_axes((_LEFT, (top - height) / total, _WIDE, height / total)))
            top -= height + _BETWEEN_IN

        def map_with_scale(axes: Axes, values: Any, colours: Any, low: float, high: float) -> None:
            style = {"cmap": colours, "vmin": low, "vmax": high, "interpolation": "none"}
            image = draw_map(axes, values, along, across, shape, **style)
            box = axes.get_position()
            scale = figure.add_axes((box.x1 + 0.008, box.y0, 0.01, box.height))
            figure.colorbar(image, scale, extend="both", label="°C", ticks=MaxNLocator(5))

        map_with_scale(panels[0], cells, THERMAL_COLOURS, *colour_range(cells))
        pad = 6 if trace.coil.distance is None else 24  # above the metres
        side = "motor" if settings.mirror else "operator"
        panels[0].set_title(f"Thermal map ({side} side at the top; grey: no reading)", y=1, pad=pad)
        _draw_segments(panels[0], trace, edges)
        map_with_scale(panels[1], gradient, _GRADIENT_COLOURS, -reach, reach)
        panels[1].set_title(f"Gradient along the coil (box-car of {settings.window}, before cleaning)")
        _draw_projection(panels[2], trace, edges, along, settings)
        panels[2].set_ylim(0, reach)
        if grade:
            _draw_edges(panels[3], grade)
        for axes in panels:
            axes.set_xlim(0, shape[0])
            axes.xaxis.set_major_locator(MaxNLocator(12, integer=True, steps=[1, 2, 5, 10]))
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
            axes.tick_params(labelbottom=axes is panels[-1])
        panels[-1].set_xlabel("scan" if settings.step is None else f"step of {settings.step:g} m")
        _draw_metres(panels[0], trace.coil.distance)

    return picture(
        draw, (_WIDTH_IN, total), "Thermal map, gradient, projection with its threshold, and edges"
    )


def _reach(trace: Trace, edges: Any, length: int) -> float:
    """The °C that the gradient's colours and the projection's axis span.

    The edges' peaks and the usual threshold set it. The strip's arrival would flatten all else.
    """
    thresholds = trace.threshold[trace.threshold > 0]
    usual = float(np.median(thresholds)) if len(thresholds) else 0.0
    around = (trace.projection[max(at - length // 2, 0) : at + length // 2 + 1] for at in edges.tolist())
    peak = max((np.fmax.reduce(part, initial=0) for part in around), default=0)
    return float(max(1.15 * peak, 2 * usual)) or 1.0


def _draw_segments(axes: Axes, trace: Trace, edges: Any) -> None:
    length = len(trace.coil.samples)
    axes.vlines(edges, 0, 1, transform=axes.get_xaxis_transform(), color="#5fd4ff", linewidth=0.8)
    segments = [event for event in trace.events if event["event"] == "segment"]
    for number, segment in enumerate(segments, 1):
        if segment["stop"] - segment["start"] > length / 60:
            box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0, "alpha": 0.85}
            place = (segment["start"] + segment["stop"]) / 2, 0.05
            axes.text(
                *place, str(number), ha="center", size=8, bbox=box, transform=axes.get_xaxis_transform()
            )


def _draw_metres(axes: Axes, distance: Floats | None) -> None:
    """Marks round distances, which lie unevenly where the speed changes."""
    if distance is None:
        return
    known = np.flatnonzero(np.isfinite(distance))
    if len(known) < 2 or not distance[known[-1]] > distance[known[0]]:
        return
    metres = np.maximum.accumulate(distance[known])
    ticks: dict[float, str] = {}
    for tick in MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(metres[0], metres[-1]):
        if metres[0] <= tick <= metres[-1]:
            place = known[np.searchsorted(metres, tick)]
            if place - max(ticks, default=-np.inf) > len(distance) / 20:
                ticks[place] = f"{tick:,.10g} m"
    axes.secondary_xaxis("top").set_xticks(list(ticks), list(ticks.values()))


def _draw_projection(axes: Axes, trace: Trace, edges: Any, along: int, settings: Settings) -> None:
    def plot(values: Floats, **style: Any) -> None:
        cells = keep_extremes(values, along)
        axes.plot((np.arange(len(cells)) + 0.5) * along - 0.5, cells, linewidth=1, **style)

    plot(trace.projection, color=INK, label="projection")
    plot(trace.threshold, color=RED, linestyle="--", label="threshold")
    if len(edges):
        across = axes.get_xaxis_transform()
        axes.vlines(edges, 0, 1, transform=across, color=BLUE, linewidth=0.7, zorder=0, label="found edge")
    _shade(axes, trace.coil.gaps, RED, "lost scans")
    _shade(axes, _standstills(trace.events, len(trace.projection)), GREY, "line stopped")
    title = "Distance between the regions that stay apart" if settings.algorithm == "merge" else "Projection"
    axes.set(title=title, ylabel="°C")
    _legend(axes)


def _standstills(events: Sequence[Event], length: int) -> list[tuple[int, int]]:
    stops = [event["position"] for event in events if event["event"] == "line_stop"]
    starts = [event["position"] for event in events if event["event"] == "line_start"]
    return [(stop, start - stop) for stop, start in zip(stops, [*starts, length], strict=False)]


def _shade(axes: Axes, spans: Sequence[tuple[int, int]], colour: str, label: str) -> None:
    if spans:
        across = axes.get_xaxis_transform()
        axes.broken_barh(spans, (0, 1), transform=across, color=colour, alpha=0.2, linewidth=0.5, label=label)


def _draw_edges(axes: Axes, grade: Grade) -> None:
    ideal = [pair.edge.mean for pair in grade.hits] + [edge.mean for edge in grade.misses]
    if ideal:
        axes.vlines(ideal, 0, 1, color=GREEN, linewidth=2.5, alpha=0.45, label="ideal edge")
    groups = (
        ([(pair.found, pair.membership) for pair in grade.hits], "o", BLUE, "found, at its membership"),
        ([(edge.mean, 0) for edge in grade.misses], "v", AMBER, "missed"),
        ([(position, 0) for position in grade.false_edges], "x", RED, "false edge"),
    )
    for points, marker, colour, label in groups:
        if points:
            axes.plot(*zip(*points, strict=True), marker, color=colour, markersize=5, label=label)
    axes.set(title="Found and ideal edges", ylabel="membership", ylim=(-0.12, 1.12), yticks=[0, 0.5, 1])
    if ideal or grade.false_edges:
        _legend(axes)


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=6, borderaxespad=0, borderpad=0.3)
