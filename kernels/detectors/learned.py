"""The default detector: box-cars propose candidates, least squares place them, and a learned picker judges.

Scans are averaged into blocks, sixteen to an operator's length. A cursor follows one length behind the newest
block, and stops wherever a box-car peaks above its noise. That candidate is fitted and judged as soon as
enough strip after it has been seen. A doubtful one is judged again a length later. Quiet strip needs no
picker.

Two things are plain rules, whatever was learnt: a change far beyond all that the strip does around it is an
edge, and one within the readings' resolution is not.
"""

import math
from typing import Any

import numpy as np

from coilscan.kernels.cleaning.notes import (
    EDGE,
    REPORTS,
    ZONES,
    has_room,
    note_of,
    read_reports,
    report,
    zones_of,
)
from coilscan.kernels.cleaning.standstill import STANDSTILL_SCANS
from coilscan.kernels.description.scan_columns import HEAD_WAIT_SCANS, STANDING, STRIP
from coilscan.kernels.detectors.boxcars import (
    BOXCARS,
    CHANNELS,
    HISTORY_BLOCKS,
    SCALES,
    add_block,
    block_of,
    plain_threshold,
    prepare,
    transform,
)
from coilscan.kernels.detectors.candidate import (
    CANDIDATE,
    PLATEAU_BLOCKS,
    REACH_BLOCKS,
    ZONE_CHANGE,
    fit_blocks,
    place,
    remember,
    remember_dismissed,
)
from coilscan.kernels.detectors.features import DESCRIPTION, FEATURES, describe
from coilscan.kernels.detectors.picker import HIDDEN, judge, stored_weights
from coilscan.kernels.detectors.proposals import next_change, proposing_scale
from coilscan.kernels.detectors.protocol import THRESHOLD, WATERMARK, CleanStrip, Finding
from coilscan.kernels.detectors.ramp_fit import WINDOW
from coilscan.kernels.jit.compile import helper, step
from coilscan.kernels.jit.records import Table, new_state, record
from coilscan.kernels.jit.simd import LANES, cast, load, store, total
from coilscan.kernels.settings import Settings

LOOK_BACK_BLOCKS, LONGEST_WAIT_BLOCKS = 24, 54
"""How far before a candidate its ramp may begin, and how long the ramp's end is waited for."""
DOUBT_ODDS = 9.0
"""A candidate whose odds are within this factor of those needed is judged again."""
PLAIN_DEVIATIONS, PLAIN_UNREST = 30.0, 0.1
"""A change that is so clear, with the strip on both sides so still beside it, is an edge. It must also be
larger than a pixel's noise, and the more so the narrower it is."""
LEAP_NOISES = 15.0
"""A sharp one that peaks at so many times that noise may fade later. It was no spot, so it is an edge."""
LEAST_RESOLUTIONS = 1.2
OVERSHADOWED_SHARE = 0.08
"""A change that is smaller than this share of a jump just after it is no edge of its own."""
SLIPPED_SHARE = 0.5
"""With a border out of view the strip slips under the zones. What that explains so much of is no edge."""

EXAMPLE_COLUMNS = FEATURES + 3
"""A candidate as training sees it: its features, its position, its ramp and its size."""

LEARNED = record(
    tables={"hidden": (2, HIDDEN), "means": (2, ZONES)},
    parts={"boxcars": BOXCARS, "candidate": CANDIDATE, "description": DESCRIPTION, "reports": REPORTS},
    whole="length lag judges holding taken gap after_stop calmed calmed_before cursor due free quiet "
    "latest watermark examples dismissed_stop",
    real="needed dismissed_middle",
)
"""The candidate at `cursor` is not looked at before there are `due` blocks. No edge can begin before the
block `free`, and the candidates before `quiet` have been judged. `gap` counts the latest blocks without
strip."""


@helper(inline=True)
def _size_ahead(boxcars: Any, block: int) -> float:
    """The size of a jump just after this block."""
    low = block_of(boxcars, block + 3, 0) - block_of(boxcars, block - 1, 0)
    high = block_of(boxcars, block + 3, LANES) - block_of(boxcars, block - 1, LANES)
    return math.sqrt(total(low * low + high * high))


@helper
def _weigh_up(state: Any, zones: Table, notes: Table, weights: Table, examples: Table) -> float:
    """Place the fitted candidate, and return the chance that it is an edge."""
    boxcars, candidate, description = state.boxcars, state.candidate, state.description
    fit, made = candidate.fit, boxcars.made
    place(candidate, boxcars, zones, notes)
    describe(description, candidate, boxcars, notes, state.lag, state.after_stop != 0)
    chance, move = judge(weights, description.features, state.hidden)
    if state.examples < len(examples):
        example, state.examples = examples[state.examples], state.examples + 1
        for index in range(FEATURES):
            example[index] = description.features[0, index]
        example[FEATURES], example[FEATURES + 1] = candidate.position, candidate.ramp
        example[FEATURES + 2] = candidate.size
    candidate.position = max(candidate.position + int(move * candidate.ramp), state.watermark)
    room = min(fit.begin - fit.first + 1, made - candidate.history - fit.end + 1) * boxcars.block
    unrest = description.unrest if fit.deviations > PLAIN_DEVIATIONS else math.inf
    if description.peak > LEAP_NOISES * description.pixel_noise and candidate.ramp <= boxcars.block:
        unrest = min(unrest, description.unrest_before)
    plain = unrest < PLAIN_UNREST and candidate.size**2 > description.peak * description.pixel_noise
    stays = 8 * room >= state.length and (candidate.stop == made or chance > 1 / DOUBT_ODDS)
    if plain and stays and 2 * candidate.ramp <= state.length:
        chance = max(chance, 1 - unrest)
    resolved = description.peak > LEAST_RESOLUTIONS * note_of(notes, state.taken - 1).resolution
    ahead = _size_ahead(boxcars, candidate.stop) if candidate.stop + 3 < made else 0.0
    resolved &= candidate.size > OVERSHADOWED_SHARE * ahead
    return chance * (resolved and description.slipped < SLIPPED_SHARE and candidate.position > state.latest)


@helper
def _look(
    state: Any, scale: int, zones: Table, notes: Table, weights: Table, examples: Table, last: bool
) -> None:
    """Judge the candidate at the cursor, or set when it is `due`. The `last` call cannot wait."""
    boxcars, candidate, block = state.boxcars, state.candidate, state.cursor
    fit, made = candidate.fit, boxcars.made
    calmed = state.calmed if state.calmed < block - 1 else state.calmed_before
    candidate.block, candidate.scale = block, scale
    candidate.first = max(block - LOOK_BACK_BLOCKS, state.free, calmed + 1)
    candidate.history = max(calmed, made - HISTORY_BLOCKS + 1)
    candidate.stop = next_change(boxcars, block, min(made, candidate.first + WINDOW))
    if candidate.first > block or not fit_blocks(candidate, boxcars):
        state.quiet = block + 1 + (1 << scale) // 2
        return
    middle = candidate.history + (fit.begin + fit.end - 1) / 2
    end, latest = candidate.history + math.ceil(fit.end) - 1, made if last else block + LONGEST_WAIT_BLOCKS
    enough = min(max(int(middle + 0.5) + state.lag, end + min(PLATEAU_BLOCKS, state.lag)), latest)
    if candidate.stop == made < enough - 1:  # one block more is not worth another fit
        state.due = enough
        return
    if candidate.stop == state.dismissed_stop and abs(middle - state.dismissed_middle) < 1:  # the same fit
        state.quiet = block + 1 + (1 << scale) // 2
        return
    chance = _weigh_up(state, zones, notes, weights, examples)
    odds = chance * (1 - state.needed) / max((1 - chance) * state.needed, 1e-12)
    again = min(int(middle) + 2 * state.lag, latest)
    if 1 / DOUBT_ODDS < odds < DOUBT_ODDS and made < again:
        state.due = again
    elif odds >= 1:
        remember(candidate)
        state.free, state.latest = max(end, block) + 1, candidate.position
        item = report(state.reports, EDGE, state.taken, candidate.ramp, candidate.position, 0, chance)
        for zone in range(ZONES):
            item.zones[zone] = candidate.across[ZONE_CHANGE, zone]
    else:
        remember_dismissed(candidate)
        state.quiet = min(max(int(middle), block) + 2, candidate.stop)
        state.dismissed_stop, state.dismissed_middle = candidate.stop, middle


@helper
def _judge(state: Any, zones: Table, notes: Table, weights: Table, examples: Table, lag: int) -> None:
    """Move the cursor up to `lag` blocks behind the newest."""
    made = state.boxcars.made
    while state.judges and state.cursor + lag <= made and (state.due <= made or lag == 1):
        scale = (
            proposing_scale(state.boxcars, state.cursor, state.quiet) if state.cursor >= state.free else -1
        )
        scale = state.candidate.scale if scale < 0 and state.due else scale  # one that waited gets its look
        if scale >= 0:
            state.due = 0
            _look(state, scale, zones, notes, weights, examples, lag == 1)
            if state.due > made:
                return
        state.cursor += 1


@helper
def _begin_run(state: Any, first_scan: int) -> None:
    """The blocks from here on are not compared with those before."""
    boxcars = state.boxcars
    boxcars.start, state.cursor, state.free = boxcars.made, boxcars.made + 1, boxcars.made + 1
    state.candidate.origin, state.due, state.quiet = first_scan - boxcars.made * boxcars.block, 0, 0
    state.latest = max(state.latest, first_scan)


@helper(inline=True)
def _take_block(state: Any, zones: Table, notes: Table, scans: int) -> tuple[bool, bool]:
    """Returns whether the run of comparable blocks ends here, and whether its view may be floor."""
    boxcars, means, first = state.boxcars, state.means, state.taken
    low = high = cast(0.0, zones)
    seen, noise, stands, calmed, head, doubtful = 0, 0.0, False, False, False, False
    for scan in range(first, first + scans):
        note = note_of(notes, scan)
        if note.head:
            low = high = cast(0.0, zones)
            seen, head = 0, True
        elif note.condition == STRIP and not note.ignored:
            low, high = low + zones_of(zones, scan, 0), high + zones_of(zones, scan, LANES)
            seen, noise, doubtful = seen + 1, note.noise, note.doubtful != 0
        stands, calmed = stands or note.condition == STANDING, calmed or note.calmed != 0
    state.taken += scans
    if head or calmed:
        state.calmed_before = state.calmed if state.calmed < state.cursor else state.calmed_before
        state.calmed = boxcars.made
        for scale in range(SCALES):
            boxcars.learnt[scale] = 0
    if head:
        state.cursor, state.gap, state.after_stop = boxcars.made, state.length, False
        state.reports.count *= not state.holding
    if stands:  # it had stood, and cooled, for a while before that was known
        cooled = STANDSTILL_SCANS // boxcars.block + 1 if state.gap == 0 else 0
        boxcars.made = max(boxcars.made - cooled, min(max(state.free, state.calmed + 1), boxcars.made))
        state.gap, state.after_stop = state.length, True
    if stands or not seen:
        state.gap += 1
        return state.gap * boxcars.block >= state.length, not stands and state.taken < HEAD_WAIT_SCANS
    afresh = state.gap * boxcars.block >= state.length
    if afresh:
        _begin_run(state, first)
    store(means, 0, 0, low * (1 / seen))
    store(means, 0, LANES, high * (1 / seen))
    transform(boxcars.to_channels, means, 0, means, 1)
    for left in range(1 if afresh else state.gap + 1, 0, -1):  # a straight line across lost blocks
        slot = boxcars.made & (HISTORY_BLOCKS - 1)
        for column in range(0, CHANNELS, LANES):
            values, earlier = load(means, 1, column), block_of(boxcars, boxcars.made - 1, column)
            store(boxcars.blocks, slot, column, values if left == 1 else earlier + (values - earlier) / left)
        state.candidate.breaks[slot] = afresh
        add_block(boxcars, noise)
    state.gap = 0
    return False, doubtful


@helper
def _hold(state: Any, doubtful: bool) -> None:
    """Keep a coil's first edges back while its view may be floor. The strip's head cancels them."""
    for index in range(state.reports.count if state.holding and not doubtful else 0):
        state.reports.items[index].known = state.taken
    state.holding &= doubtful


@step
def learned_step(
    states: Table,
    zones: Table,
    notes: Table,
    progress: Table,
    weights: Table,
    examples: Table,
    stop: int,
    ending: bool,
) -> bool:
    """Take whole blocks up to `stop`. Returns whether it is done."""
    state = states[0]
    boxcars, reports = state.boxcars, state.reports
    reports.count *= state.holding
    while state.taken + boxcars.block <= stop or (ending and state.taken < stop):
        if not has_room(state.reports):
            return False
        ends, doubtful = _take_block(state, zones, notes, min(boxcars.block, stop - state.taken))
        _judge(state, zones, notes, weights, examples, 1 if ends else state.lag)
        _hold(state, doubtful and has_room(reports))
        reach = state.candidate.origin + max(state.cursor - REACH_BLOCKS, state.free - 1) * boxcars.block
        if not state.holding:
            state.watermark = max(
                state.watermark, state.taken if ends else min(reach, state.taken), state.latest
            )
        row = progress[state.taken & (len(progress) - 1)]
        row[WATERMARK], row[THRESHOLD] = (
            state.watermark,
            plain_threshold(boxcars) if boxcars.made > 1 else math.nan,
        )
    if ending:
        _judge(state, zones, notes, weights, examples, 1)
        _hold(state, False)
    return True


class LearnedDetector:
    """One that does not judge only measures the noise, for the threshold."""

    def __init__(
        self, strip: CleanStrip, settings: Settings, judges: bool = True, weights: Table | None = None
    ) -> None:
        self._states, self._strip = new_state(LEARNED), strip
        self.weights, self.examples = stored_weights() if weights is None else weights, _NO_EXAMPLES
        state = self.state = self._states[0]
        prepare(state["boxcars"], settings.block, strip.scanner.width)
        state["length"] = state["gap"] = settings.window
        state["lag"], state["judges"] = max(settings.window // settings.block - 2, 3), judges
        state["holding"], state["needed"] = True, 1 - settings.sensitivity
        self._reports = state["reports"]

    def advance(self, stop: int, ending: bool) -> list[Finding]:
        strip, done, found = self._strip, False, []
        while not done:
            done = learned_step(
                self._states,
                strip.zones,
                strip.notes,
                strip.progress,
                self.weights,
                self.examples,
                stop,
                ending,
            )
            for _, known, ramp, position, _, chance, change in (
                () if self.state["holding"] else read_reports(self._reports)
            ):
                size = math.hypot(*change.tolist()) / math.sqrt(ZONES)
                found.append(Finding(position, chance, ramp, known, size, change))
        return found


_NO_EXAMPLES = np.empty((0, EXAMPLE_COLUMNS), np.float32)
