"""The shift report: what became of a period's coils, why, and where the line is heading."""

import dataclasses
import heapq
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from coilscan.stream.analysis import Analysis, analyse
from coilscan.stream.config import Config
from coilscan.stream.database.coil_rows import Row
from coilscan.stream.database.queries import EVERYTHING, CoilDatabase
from coilscan.stream.database.selection import VERDICTS, Selection, local
from coilscan.stream.database.trends import SHARES, Trend
from coilscan.stream.errors import InputError
from coilscan.stream.outputs.coil_figure import hatch_unseen
from coilscan.stream.outputs.figure_style import AMBER, BLUE, GREY, INK, RED
from coilscan.stream.store.thinning import colour_range, factor_for, keep_extremes
from coilscan.stream.studies.coil_list import why
from coilscan.stream.studies.reports.page import Column, Report, Table, as_csv, drawn, render
from coilscan.stream.text import counted, percent

MOST_COILS = 20_000
_WORST_COILS = 3
_MOST_CHARTS = 12
_MAP_ROWS = 1200
_BLINDING = ("blind", "silent", "not_running")
"""The outages during which steel may have passed unseen."""

_COIL_COLUMNS = (
    Column("began", "Began"),
    Column("coil", "Coil"),
    Column("product", "Product"),
    Column("metres", "m", ",.0f"),
    Column("mean", "Mean, °C", ",.1f"),
    Column("wedge", "Wedge", "+z.1f"),
    Column("within_limits", "Within limits", "%"),
    Column("seen", "Seen", "%"),
    Column("verdict", "Verdict"),
    Column("why", "Why"),
)
_REASON_COLUMNS = (
    Column("reason", "Reason"),
    Column("coils", "Coils", ",d"),
    Column("hold", "Held", ",d"),
    Column("crop", "Cropped", ",d"),
    Column("metres", "Length of those coils, m", ",.0f"),
)
_OUTAGE_COLUMNS = (
    Column("began", "From"),
    Column("lasted", "For"),
    Column("node", "Where"),
    Column("message", "What"),
)


def shift_report(
    database: CoilDatabase, selection: Selection = EVERYTHING, config: Config | None = None
) -> Report:
    """`.html` is the whole report, as one page that needs no other file. It takes a few seconds to make.

    `config` is the one by which the coils of a temporary database were judged. Recordings need none.
    """
    if (total := database.search(selection, limit=0).total) > MOST_COILS:
        raise InputError(f"a report holds up to {MOST_COILS:,} coils, not {total:,}: give a shorter period")
    rows = list(database.rows(selection))
    now = datetime.now(UTC)
    since = (selection.since or (rows[0]["time"] if rows else now)).astimezone(UTC)
    until = (selection.until or max([now, *(row["time"] for row in rows)])).astimezone(UTC)
    if not (selection.since or selection.until) and rows:
        until = datetime.fromtimestamp(rows[-1]["time"].timestamp() + (rows[-1]["seconds"] or 0), UTC)
    outages = [
        outage | {"start": max(outage["start"], since), "stop": min(outage["stop"], until)}
        for outage in database.outages(since, until, selection.line)
        if outage["name"].startswith(_BLINDING)
    ]
    trends = _trends(database, selection, rows)
    charts = sorted(trends.items(), key=lambda item: not any(trend.flag for trend in item[1]))[:_MOST_CHARTS]
    shown = [row | {"began": local(row["time"]), "why": why(row) or None} for row in rows]
    keys = ["coil", "time", "product", "verdict", "measured_verdict", "metres", "mean", "wedge", "crown"]
    keys += ["uniformity", "within_limits", "seen", "crop_head_metres", "crop_tail_metres", "why"]
    chosen = {key: value for key, value in vars(selection).items() if isinstance(value, str)}
    return render(
        "shift.html",
        "Shift report",
        f"shift-{since.astimezone():%Y%m%d-%H%M}",
        {"coils": as_csv(keys, shown)},
        period=f"{local(since)} to {local(until)} {until.astimezone():%Z}",
        chosen=", ".join(f"{key} {value}" for key, value in chosen.items()),
        count=len(rows),
        played=any(row["played"] for row in rows),
        figures=[*_verdict_figures(rows), *_blind_figures(rows, outages)],
        flags=[f"{name}: {trend.flag.text}." for name, own in trends.items() for trend in own if trend.flag],
        reasons=Table(_REASON_COLUMNS, _reasons(rows)),
        charts={name: drawn(partial(_draw_trends, own, since), (12, 2.1)) for name, own in charts},
        more_charts=len(trends) - len(charts),
        worst=[_close_up(database, row, config) for row in _worst(rows)],
        outages=Table(_OUTAGE_COLUMNS, [_outage_record(outage) for outage in outages]),
        coils=Table(_COIL_COLUMNS, shown),
    )


def _metres(rows: Sequence[Row]) -> str:
    known = [row["metres"] for row in rows if row["metres"] is not None]
    if len(known) == len(rows):
        return f"{sum(known):,.0f} m"
    return (
        f"{sum(known):,.0f} m, and {len(rows) - len(known):,} of unknown length"
        if known
        else "length unknown"
    )


def _verdict_figures(rows: Sequence[Row]) -> list[tuple[str, str, str]]:
    figures = []
    for verdict, name in zip((*VERDICTS, None), ("Released", "To crop", "Held", "No verdict"), strict=True):
        own = [row for row in rows if row["verdict"] == verdict]
        remarks = [_metres(own)]
        if cut := sum((row["crop_head_metres"] or 0) + (row["crop_tail_metres"] or 0) for row in own):
            remarks += [f"{cut:,.1f} m to cut"] * (verdict == "crop")
        if overruled := sum(bool(row["overruled_by"]) for row in own):
            remarks.append(f"{overruled:,} by a person's decision")
        if own or verdict:
            figures.append((name, counted(len(own), "coil"), "; ".join(remarks)))
    return figures


def _blind_figures(rows: Sequence[Row], outages: Sequence[Row]) -> list[tuple[str, str, str]]:
    """An outage in mid-coil leaves unseen steel too, so the two times are not added up."""
    out_s, reached = 0.0, None
    for outage in outages:  # several alarms can tell of one outage
        start = max(outage["start"], reached or outage["start"])
        out_s += max((outage["stop"] - start).total_seconds(), 0)
        reached = max(outage["stop"], start)
    within_s = sum(row["blind_seconds"] or 0 for row in rows)
    unknown = sum(row["blind_seconds"] is None for row in rows)
    remark = f"not known for {counted(unknown, 'coil')}" if unknown else "steel passed unseen"
    figures = [("Blind in coils", "unknown" if 0 < unknown == len(rows) else _duration(within_s), remark)]
    return figures + [("Outages", _duration(out_s), "the line could not see")] * bool(outages)


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s" if seconds else "0 s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def _outage_record(outage: Row) -> Row:
    lasted = _duration((outage["stop"] - outage["start"]).total_seconds())
    return outage | {"began": local(outage["start"]), "lasted": lasted}


def _reasons(rows: Iterable[Row]) -> list[Row]:
    """The line's own reasons, even where a person has overruled it.

    A coil counts under each of its reasons.
    """
    reasons: dict[str, Row] = {}
    for row in rows:
        for name in {line.partition(": ")[0] for line in (row["reasons"] or "").splitlines()}:
            own = reasons.setdefault(name, {"reason": name, "coils": 0, "hold": 0, "crop": 0, "metres": None})
            own["coils"] += 1
            own[row["measured_verdict"]] = own.get(row["measured_verdict"], 0) + 1
            if row["metres"] is not None:
                own["metres"] = (own["metres"] or 0) + row["metres"]
    return sorted(reasons.values(), key=lambda own: (-own["coils"], own["reason"]))


def _trends(database: CoilDatabase, selection: Selection, rows: Sequence[Row]) -> dict[str, list[Trend]]:
    """The trends of the period's products.

    They reach back before it, as one shift seldom has enough coils of each.
    """
    groups = dict.fromkeys((row["product"], row["scanner"]) for row in rows)
    several_scanners = len({scanner for _, scanner in groups}) > 1
    trends = {}
    for product, scanner in groups:
        history = dataclasses.replace(
            selection, since=None, verdict=None, reason=None, coil=None, product=product, scanner=scanner
        )
        if own := [trend for trend in database.trends(history) if trend.product == product]:
            trends[(product or "No product") + f" at {scanner}" * several_scanners] = own
    return trends


def _draw_trends(trends: Sequence[Trend], since: datetime, figure: Figure) -> None:
    figure.set_layout_engine("constrained")
    for axes, trend in zip(figure.subplots(1, len(trends), squeeze=False)[0], trends, strict=True):
        values = [point.value for point in trend.points]
        places = range(1 - len(values), 1)
        low, high = trend.low, trend.high
        colours = [
            RED if low is not None and high is not None and not low <= point.value <= high
            else BLUE if point.time >= since
            else GREY
            for point in trend.points
        ]  # fmt: skip
        axes.plot(places, values, color=GREY, linewidth=0.6)
        axes.scatter(places, values, c=colours, s=9, zorder=3)
        for level, style in (trend.centre, "-"), (low, "--"), (high, "--"):
            if level is not None:
                axes.axhline(level, color=INK, linewidth=0.6, linestyle=style)
        title = trend.figure.replace("_", " ") + ("" if trend.figure in SHARES else ", °C")
        if trend.figure in SHARES:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        if trend.flag:
            axes.axvspan(places[trend.flag.first], 0, color=AMBER, alpha=0.15)
        axes.set_title(
            f"{title}: {trend.flag.kind}" if trend.flag else title, color=RED if trend.flag else INK
        )
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))


def _worst(rows: Iterable[Row]) -> list[Row]:
    def rank(row: Row) -> tuple[bool, float]:
        return row["verdict"] != "hold", row["within_limits"] or 0

    return heapq.nsmallest(
        _WORST_COILS, (row for row in rows if row["verdict"] in ("hold", "crop")), key=rank
    )


def _close_up(database: CoilDatabase, row: Row, config: Config | None) -> dict[str, Any]:
    coil, usual = database.coil(row["passage"]), database.usual_profile(row["passage"])
    assert coil
    result, remark = None, "Its recording is not at hand, so there is no map."
    name = row["recording"]
    path = name and database.folder and (Path(name) if config else database.folder / Path(name).name)
    if path and path.exists():
        try:
            result, remark = analyse(path, config), ""
        except InputError as error:
            remark = f"There is no map: {error}."

    def draw(figure: Figure) -> None:
        figure.set_layout_engine("constrained")
        layout: Any = [["along", "across"]] if result is None else [["map", "map"], ["along", "across"]]
        panels = figure.subplot_mosaic(layout, width_ratios=(3, 1))
        if result is not None:
            _draw_map(figure, panels["map"], result, coil)
        for name, key, label in ("along", "profile_along", "length"), ("across", "profile", "width"):
            values = np.array(coil[key], float)
            places = (np.arange(len(values)) + 0.5) / max(len(values), 1)
            if band := usual and getattr(usual, name):
                low, high = np.array([band.low, band.high], float)
                panels[name].fill_between(places, low, high, color=GREY, alpha=0.35, linewidth=0)
            panels[name].plot(places, values, color=BLUE)
            panels[name].set(title=f"°C {name} the {label}", xlim=(0, 1))
            panels[name].xaxis.set_major_formatter(PercentFormatter(1))

    if usual:
        remark += f" Grey is the usual profile of the {counted(usual.coils, 'released coil')} before it."
    within = percent(row["within_limits"])
    return {
        "title": f"{row['coil']}: {row['verdict']}, {within} within limits",
        "text": f"{why(row)}. {remark}",
        "figure": drawn(draw, (12, 1.9 if result is None else 3.8)),
    }


def _draw_map(figure: Figure, axes: Any, result: Analysis, coil: Row) -> None:
    celsius = result.strip
    count, factor = len(celsius), factor_for(len(celsius), _MAP_ROWS)
    image, (low, high) = keep_extremes(celsius, factor), colour_range(celsius)
    colours = colormaps["inferno"].with_extremes(bad="#e4e8ed")
    extent = (0, len(image) * factor, celsius.shape[1], 0)
    figure.colorbar(
        axes.imshow(image.T, cmap=colours, aspect="auto", extent=extent, vmin=low, vmax=high),
        ax=axes,
        label="°C",
        pad=0.01,
    )
    hatch_unseen(axes, result)
    for stretch in coil["tables"]["excursions"][:_MAP_ROWS]:
        axes.axvspan(stretch["start"], stretch["stop"], ymin=0.95, color=RED, linewidth=1)
    if (metres := result.metres) is not None:
        ticks = [tick for tick in MaxNLocator().tick_values(0, metres[-1]) if 0 <= tick <= metres[-1]]
        axes.set_xticks(np.interp(ticks, metres, np.arange(count)), [f"{tick:,g}" for tick in ticks])
    title = f"Along the coil, in {'scans' if metres is None else 'metres'}. Red marks what is outside a limit"
    axes.set(title=title, yticks=[], xlim=(0, count))
