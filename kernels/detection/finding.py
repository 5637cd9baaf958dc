"""Finds edges with no threshold given.

A gradient that stands clear of its own noise opens a *candidate*. The candidate is fitted now and then, until
enough steady strip has passed to be sure where it ended: little for a strong step, more for a faint ramp. It
is then one of three things. Noise or drift: it is dismissed, and learnt from. A pulse: it is reported, wiped
from the history, and the scans around it are gone over again. Or a change: no window reaches back across it
from then on, so the next change is found however close it lies. A change is *held* for one operator's length,
in case it comes back and was a spot after all.

Scans with no strip to see are left out: the history holds only the others, each with its tick. A long gap, a
standstill and the strip's end close what is open, as the coil's end does.
"""

from typing import Any

import numpy as np

from coilscan.kernels.compile import helper, step
from coilscan.kernels.detection.fitting import collapse, fit_pulse, fit_ramp
from coilscan.kernels.detection.gradients import (
    GRADIENTS,
    NEWEST,
    OPERATOR_SCALE,
    SCALES,
    SPANS_BLOCKS,
    add_block,
    clearness,
    direction,
    learn,
    reached,
    restart,
)
from coilscan.kernels.detection.layout import (
    ALERT,
    ARRIVING,
    EDGE,
    MISSING,
    NO_STRIP,
    PASSING,
    POSITION,
    PROJECTION,
    STANDING,
    STRIP,
    THRESHOLD,
    WATERMARK,
    ZONES,
    Table,
    record,
    report,
)
from coilscan.kernels.detection.patches import LOOK_AHEAD_SCANS
from coilscan.kernels.detection.standstill import STANDSTILL_SCANS
from coilscan.kernels.detection.verdicts import (
    ALONG,
    BENCH,
    CHANGE,
    KEPT,
    copy_pattern,
    dot,
    is_movement,
    measure_change,
    report_pulse,
    wipe,
)

# Lengths in blocks, of which sixteen make an operator.
BASELINE_BLOCKS = 20
WINDOW_BLOCKS = 96
WIDEST_RAMP_BLOCKS = 50
WATERMARK_BLOCKS = 22

FIT_DEVIATIONS = 5.0
"""How clear a fit must be against its own residuals."""
BEND_VARIANCES = 6.0
"""How much better than a straight line it must fit, or it is drift."""
TAIL_SHARE = 0.25
ALERT_CLEARNESS = 2.0
PULSES_A_SCAN = 3

_FIRST, _BEST, _HELD = range(3)
_CANDIDATE = record(whole="open start opened due scale alerted", real="clearness")
_CHANGE = record(whole="held start begin end position", real="size")
FINDING = record(
    tables={"directions": (3, ZONES), "held_change": (1, ZONES)},
    parts={
        "gradients": GRADIENTS,
        "bench": BENCH,
        "candidate": _CANDIDATE,
        "change": _CHANGE,
        "muted_until": (np.int64, (SCALES,)),
    },
    whole="half delay longest_spot horizon scans gap absent watermark pulses spot_stop wary_from wary_until",
    real="scale wary_of clearness",
)


@helper(inline=True)
def _tick(notes: Table, scan: int) -> int:
    return notes[scan & (len(notes) - 1)].tick  # type: ignore[no-any-return]


@helper(inline=True)
def _travel(notes: Table, start: int, stop: int) -> float:
    """The strip between two scans. Near a standstill, a roll mark can last for hundreds of them."""
    mask = len(notes) - 1
    return notes[(stop - 1) & mask].travel - notes[start & mask].travel + 1  # type: ignore[no-any-return]


@helper
def _was_pulse(
    state: Any, history: Table, notes: Table, series: Table, start: int, stop: int, tick: int
) -> bool:
    """If the series that was just fitted is a pulse rather than a ramp, report it, wipe it and go back."""
    bench, pulse = state.bench, state.bench.pulse
    fit_pulse(pulse, series, stop - start, state.longest_spot, bench.ramp.gain)
    if pulse.gain <= max(bench.ramp.gain, FIT_DEVIATIONS**2 * pulse.noise) or state.pulses >= PULSES_A_SCAN:
        return False
    state.pulses += 1
    begin, end = start + pulse.begin, start + pulse.end
    if begin >= state.spot_stop:
        measure_change(bench, history, start, begin, begin, end)
        report_pulse(bench, tick, _tick(notes, begin), _tick(notes, (end - 1)) + 1)
        state.spot_stop = end
    skirt = 1 + (end - begin) // 4
    first, after = max(begin - skirt, (start + begin + 1) // 2), min(end + skirt, (end + stop) // 2)
    wipe(bench, history, start, first, after, stop)
    restart(state.gradients, start)
    state.candidate.open = False
    return True


@helper
def _release(state: Any, history: Table, notes: Table, series: Table, stop: int, tick: int) -> bool:
    """Report the held change. Returns False if it has come back, and was a spot."""
    change, bench = state.change, state.bench
    change.held = False
    stop = min(stop, change.position + 2 * state.half + 1)
    if stop > change.end + 1 and stop - change.start < series.shape[1]:
        collapse(series, history, change.start, stop - change.start, state.directions, _HELD)
        fit_pulse(bench.pulse, series, stop - change.start, state.longest_spot, 0.0)
        if bench.pulse.gain > 0 and change.start + bench.pulse.begin <= change.end + state.gradients.block:
            fit_ramp(bench.ramp, series, stop - change.start)
            if _was_pulse(state, history, notes, series, change.start, stop, tick):
                change.size = 0.0
                return False
    # Where scans were lost, the change is put in the middle of the gap.
    position = (_tick(notes, (change.position - 1)) + 1 + _tick(notes, change.position)) // 2
    begin, end = _tick(notes, change.begin), _tick(notes, change.end)
    item = report(bench.reports, EDGE, tick, begin, max(position, state.watermark), end, change.size)
    copy_pattern(state.held_change, 0, item.change, 0)
    return True


@helper(inline=True)
def _adjoins(state: Any, begin: int, end: int) -> bool:
    """Whether a ramp is so near the last change that one may be the rounded foot or tail of the other."""
    earlier = state.change
    return (
        begin - earlier.end < 2 * state.gradients.block + max(earlier.end - earlier.begin, end - begin) // 2
    )  # type: ignore[no-any-return]


@helper
def _is_change(state: Any, notes: Table, start: int, stop: int, size: float) -> bool:
    """Whether the ramp on the bench is more than noise, drift or an earlier one's tail."""
    ramp, block, earlier = state.bench.ramp, state.gradients.block, state.change
    width, before, after = ramp.end - ramp.begin, ramp.begin, stop - start - ramp.end
    if ramp.gain < FIT_DEVIATIONS**2 * ramp.noise or ramp.gain - ramp.trend < BEND_VARIANCES * ramp.noise:
        return False
    if width > WIDEST_RAMP_BLOCKS * block:
        return False
    steady = max(state.delay + block // 2, block, width // 4)
    if min(after, 2 * _travel(notes, start + ramp.end, stop)) < steady:
        return False
    if earlier.size == 0 or width < steady:
        before = min(before, 2 * _travel(notes, start, start + ramp.begin))
        if before < steady:
            return False
    patterns = state.bench.patterns
    lesser = abs(dot(patterns, ALONG, patterns, CHANGE)) < TAIL_SHARE * abs(
        dot(patterns, ALONG, state.held_change, 0)
    )
    return not (earlier.size > 0 and lesser and _adjoins(state, start + ramp.begin, start + ramp.end))


@helper
def _fit(state: Any, history: Table, series: Table, start: int, stop: int) -> tuple[int, int]:
    collapse(series, history, start, stop - start, state.bench.patterns, ALONG)
    fit_ramp(state.bench.ramp, series, stop - start)
    return start + state.bench.ramp.begin, start + state.bench.ramp.end


@helper
def _dismiss(state: Any, notes: Table, end: int, stop: int, tick: int) -> None:
    """Go over the candidate's scans again with shorter box-cars alone: it may have hidden a step."""
    candidate, gradients = state.candidate, state.gradients
    report(state.bench.reports, PASSING, tick, _tick(notes, candidate.start), 0, _tick(notes, stop - 1), 0.0)
    for scale in range(candidate.scale, SCALES):
        state.muted_until[scale] = reached(gradients)
    state.wary_of, state.wary_from, state.wary_until = 2 * candidate.clearness, candidate.scale, end
    if candidate.scale > 0 and gradients.blocks > 0:
        gradients.blocks = max((candidate.opened - gradients.start) // gradients.block - 1, 0)


@helper
def _examine(
    state: Any, history: Table, notes: Table, series: Table, stop: int, tick: int, final: bool
) -> None:
    """Fit the candidate to the scans before `stop`, and decide it or set when to look again."""
    candidate, bench, gradients, change = state.candidate, state.bench, state.gradients, state.change
    ramp, block, start, seen = bench.ramp, gradients.block, candidate.start, stop
    final = final or stop - start >= (WINDOW_BLOCKS - 16) * block
    candidate.open, begin, end, reach = False, 0, 0, 8 * block
    for along in range(_BEST, _FIRST - 1, -1):
        if stop - start < 3:
            return
        copy_pattern(state.directions, along, bench.patterns, ALONG)
        begin, end = _fit(state, history, series, start, stop)
        if _was_pulse(state, history, notes, series, start, stop, tick):
            return
        if along == _FIRST or begin <= candidate.opened + (end - begin) // 3:
            break
        # This began after the alarm, so a stronger change has followed the one that raised it.
        stop, final = begin, True
    if not final:
        deviations = np.sqrt(ramp.gain / max(ramp.noise, 1e-300))
        steady = max(3 * block, (end - begin) * max(0.5, 20 / deviations), 1200 * block / deviations**2)
        candidate.due = end + int(min(steady, 12 * block))
        if candidate.due > stop or _travel(notes, end, stop) < block:
            candidate.open = True
            return

    # The gradient that gave the pattern saw few scans. All of them give a better one.
    measure_change(bench, history, max(start, begin - reach), begin, end, min(stop, end + reach))
    scale = min(candidate.scale + 1, OPERATOR_SCALE)
    direction(gradients, scale, bench.patterns, CHANGE, bench.patterns, ALONG)
    patterns = bench.patterns
    agreement = dot(patterns, ALONG, state.directions, along) ** 2
    if agreement < 0.9 * dot(patterns, ALONG, patterns, ALONG) * dot(
        state.directions, along, state.directions, along
    ):
        begin, end = _fit(state, history, series, start, stop)
    first, after = max(start, begin - reach), min(stop, end + reach)
    size = measure_change(bench, history, first, begin, end, after)
    if not _is_change(state, notes, start, stop, size) or is_movement(
        bench, notes, first, begin, end, after, gradients.grain
    ):
        if stop == seen:
            _dismiss(state, notes, end, stop, tick)
        else:
            candidate.open, candidate.opened, candidate.due = True, seen, seen
        return
    copy_pattern(bench.patterns, CHANGE, bench.patterns, KEPT)
    if change.held and _adjoins(state, begin, end):
        foot = dot(state.directions, _HELD, state.held_change, 0)
        change.held = not 0 < foot < TAIL_SHARE * dot(state.directions, _HELD, bench.patterns, KEPT)
    if change.held and not _release(state, history, notes, series, seen, tick):
        return
    change.held, change.start, change.begin, change.end = True, start, begin, end
    change.position, change.size = (begin + end) // 2, size
    copy_pattern(bench.patterns, ALONG, state.directions, _HELD)
    copy_pattern(bench.patterns, KEPT, state.held_change, 0)
    learn(gradients, begin - (end - begin) // 4, False)
    restart(gradients, min(end + (end - begin) // 8, stop))
    state.wary_until = 0
    for scale in range(SCALES):
        state.muted_until[scale] = 0


@helper
def _advance(state: Any, history: Table, notes: Table, series: Table, tick: int, final: bool) -> None:
    """Go through the whole blocks that wait, which after a restart are several. If `final`, decide all."""
    gradients, candidate, change, block = (
        state.gradients,
        state.candidate,
        state.change,
        state.gradients.block,
    )
    state.pulses = 0
    while True:
        stop, last = reached(gradients) + block, False
        if stop <= state.scans:
            add_block(gradients, history)
            state.clearness, clearest = 0.0, 0
            for scale in range(SCALES):
                here = clearness(gradients, scale)
                # What has just been dismissed is still in the windows for a while.
                wary = scale >= state.wary_from and stop < state.wary_until + 2 * SPANS_BLOCKS[scale] * block
                muted = stop <= state.muted_until[scale] or (wary and here < state.wary_of)
                if here > state.clearness and not muted:
                    state.clearness, clearest = here, scale
            centre = stop - SPANS_BLOCKS[clearest] * block
            if not candidate.open:
                if state.clearness < 1.0:
                    learn(gradients, stop, True)
                    continue
                candidate.open, candidate.opened, candidate.alerted, candidate.clearness = (
                    True,
                    stop,
                    False,
                    0.0,
                )
                candidate.start = max(gradients.start, centre - BASELINE_BLOCKS * block)
                candidate.due = centre + 4 * block
            if state.clearness > 1.2 * candidate.clearness:
                direction(gradients, clearest, state.bench.patterns, NEWEST, state.directions, _BEST)
                if candidate.clearness == 0.0:
                    copy_pattern(state.directions, _BEST, state.directions, _FIRST)
                candidate.clearness, candidate.scale = state.clearness, clearest
            if state.clearness > ALERT_CLEARNESS and clearest > 0 and not candidate.alerted and not wary:
                candidate.alerted = True
                report(state.bench.reports, ALERT, tick, 0, _tick(notes, (centre + stop) // 2 - 1), 0, 0.0)
            if stop < candidate.due:
                continue
        elif final and candidate.open:
            stop, last = state.scans, True
        elif change.held and (final or tick >= _tick(notes, change.position) + 2 * state.half):
            _release(state, history, notes, series, state.scans, tick)
            continue
        else:
            return
        _examine(state, history, notes, series, stop, tick, last)


@helper
def _interrupt(state: Any, history: Table, notes: Table, series: Table, tick: int, condition: int) -> None:
    """Decide all that is open, without the last scans if they belong to the interruption, and start anew."""
    gradients, scans = state.gradients, state.scans
    if condition == ARRIVING:  # what came before was floor
        state.candidate.open = state.change.held = False
        for scale in range(SCALES + 1):
            gradients.samples[scale] = 0.0
        gradients.added = 0
    else:
        doubtful = STANDSTILL_SCANS - state.delay if condition == STANDING else 16 * (condition == NO_STRIP)
        state.scans = max(scans - doubtful, 0)
        state.change.held &= state.change.end < state.scans
        _advance(state, history, notes, series, tick, True)
    state.scans, state.change.size, state.wary_until = scans, 0.0, 0
    restart(gradients, scans)


@helper(inline=True)
def _raise_watermark(state: Any, notes: Table, tick: int) -> None:
    gradients, candidate, change = state.gradients, state.candidate, state.change
    earliest = max(gradients.start, state.scans - WATERMARK_BLOCKS * gradients.block)
    earliest = min(earliest, candidate.start) if candidate.open else earliest
    earliest = min(earliest, change.position - 1) if change.held else earliest
    known = _tick(notes, earliest) if earliest < state.scans else tick
    state.watermark = max(state.watermark, known, tick - state.horizon - state.half)


@step
def finding_step(
    states: Table,
    first: int,
    ticks: int,
    values: Table,
    thresholds: Table,
    zones: Table,
    notes: Table,
    series: Table,
    trace: Table,
    ending: bool,
    history: Table,
    history_notes: Table,
) -> int:
    """As `picking_step`, but `values` serve only the trace, and `thresholds` are written."""
    state = states[0]
    gradients, candidate, change, reports = (
        state.gradients,
        state.candidate,
        state.change,
        state.bench.reports,
    )
    reports.count, mask, kept = 0, len(zones) - 1, len(history) - 1
    tick, stop, length = first, first + ticks, 2 * state.half + 1
    while tick < stop and reports.count == 0:
        condition = notes[tick & mask].condition
        if condition == STRIP:
            copy_pattern(zones, tick & mask, history, state.scans & kept)
            history_notes[state.scans & kept] = notes[tick & mask]
            state.scans += 1
            state.gap = state.absent = 0
        else:
            state.gap, state.absent = state.gap + 1, state.absent + (condition == NO_STRIP)
        if condition != STRIP and (state.scans > gradients.start or change.held):
            gone = state.absent > LOOK_AHEAD_SCANS or state.gap >= length
            if gone or condition >= STANDING:
                cause = NO_STRIP if state.absent and condition == MISSING else condition
                _interrupt(state, history, history_notes, series, tick, cause)
        due = change.held and tick >= _tick(history_notes, change.position) + 2 * state.half
        if due or condition != STRIP or reached(gradients) + gradients.block <= state.scans:
            stale = candidate.open and tick - _tick(history_notes, candidate.start) > state.horizon
            _advance(state, history, history_notes, series, tick, stale)
            _raise_watermark(state, history_notes, tick)
        if len(thresholds):
            thresholds[tick & mask] = gradients.threshold if gradients.added else np.inf
        if len(trace):
            row, value = trace[tick - first], values[tick & mask]
            threshold = gradients.threshold if gradients.added else np.nan
            # A quiet channel can show a change that the whole projection would not.
            threshold = min(threshold, value / np.sqrt(state.clearness)) if state.clearness > 1 else threshold
            row[POSITION], row[WATERMARK] = (
                tick - state.half - state.delay,
                max(state.watermark - state.delay, 0),
            )
            row[PROJECTION], row[THRESHOLD] = value * state.scale, threshold * state.scale
        tick += 1
    if ending:
        _interrupt(state, history, history_notes, series, tick - 1, NO_STRIP if state.absent else MISSING)
    return tick - first
