"""Events in plain words, for terminals and logs."""

from typing import Any

from coilscan.stream.text import counted
from coilscan.stream.wire.messages import Event

SSR_NOTE = "SSR grades the detector, not the steel"


def number(value: Any, spec: str = ".1f", unit: str = "") -> str:
    return "–" if value is None else format(value, spec) + unit


def sentence(event: Event) -> str | None:
    """None for what is of no lasting interest: warnings, rolling scores and a node's first start."""
    match event["event"]:
        case "coil_start":
            product = f", product {event['product']}" if event["product"] else ""
            return f"started on {event['scanner']}, {event['width']} pixels wide{product}"
        case "edge":
            pace = f"over {counted(event['ramp'], 'scan')}" if event["ramp"] else "sharp"
            return f"edge at {event['position']}: {event['kind']} {event['change']:+.1f} °C, {pace}"
        case "segment":
            metres = "" if event["metres"] is None else f" ({event['metres']:.1f} m)"
            return (
                f"segment {event['start']} to {event['stop']}{metres}: "
                f"mean {number(event['mean'], unit=' °C')}, "
                f"from {number(event['minimum'])} to {number(event['maximum'])}, "
                f"wedge {number(event['wedge'], '+.1f')}, crown {number(event['crown'], '+.1f')}"
            )
        case "spot":
            return f"spot from {event['start']} to {event['stop']}: {event['depth']:+.1f} °C"
        case "alarm":
            return f"ALARM {alarm_text(event)}"
        case "alarm_cleared":
            return f"alarm cleared: {event['name']}"
        case "gap":
            return f"LOST {counted(event['count'], 'scan')} from {event['start']}"
        case "line_stop":
            return f"line stopped at {event['position']}"
        case "line_start":
            return f"line moving again at {event['position']}"
        case "change":
            return f"the plant reports a change at {event['position']} {event['label']}".rstrip()
        case "score" if event["final"]:
            return _final_score(event)
        case "coil_end":
            return _ending(event)
        case "node" if event["restarted"]:
            return f"died ({event['cause']}), and was restarted as process {event['pid']}"
    return None


def subject(event: Event, with_scanner: bool) -> str:
    """Whom an event is about. Scanners on one line share their coils' names."""
    if event["coil"] is None:
        return str(event.get("node") or event["name"])
    return f"{event['scanner']}, {event['coil']}" if with_scanner else event["coil"]


def alarm_text(alarm: Event) -> str:
    if alarm.get("message"):
        return f"{alarm['name']}: {alarm['message']}"
    return f"{alarm['name']}: {number(alarm['value'], '.4g')}, limit {number(alarm['limit'], 'g')}"


def ratios(score: Event) -> str:
    ssr, ossr, ussr = (number(score[name], ".3f") for name in ("ssr", "ossr", "ussr"))
    return f"SSR {ssr} (OSSR {ossr}, USSR {ussr})"


def _final_score(score: Event) -> str:
    if score["ssr"] is None:
        return f"unscored: {score.get('reason') or 'its ideal edges lie in scans that never arrived'}"
    against = {"experts": "the experts' marks", "plant": "the plant's changes"}[score["source"]]
    against = "simulated experts' marks" if score.get("simulated") else against
    return f"{ratios(score)} against {against}; {SSR_NOTE}"


def _ending(end: Event) -> str:
    parts = [
        f"ended after {end['scans']:,} scans"
        if end["complete"]
        else f"INCOMPLETE at {end['scans']:,} scans: {end['reason']}"
    ]
    if end.get("uniformity") is not None:
        parts.append(f"uniformity {end['uniformity']:.3f}")
    if end.get("within_limits") is not None:
        parts.append(f"{end['within_limits']:.1%} within limits")
    return ", ".join(parts)
