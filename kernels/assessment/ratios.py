"""From counts to OSSR, USSR and SSR."""

from coilscan.kernels.assessment.settings import Scoring


def success_ratios(n_tp: float, n_found: int, n_ideal: int, scoring: Scoring) -> tuple[float, float, float]:
    """(SSR, OSSR, USSR). A ratio with nothing to count is 1."""
    ossr = n_tp / n_found if n_found else 1.0
    ussr = n_tp / n_ideal if n_ideal else 1.0
    return t_norm(ossr, ussr, scoring), ossr, ussr


def t_norm(a: float, b: float, scoring: Scoring) -> float:
    """The fuzzy "and" of two ratios."""
    match scoring.t_norm:
        case "product":
            return a * b
        case "minimum":
            return min(a, b)
        case "lukasiewicz":
            return max(0.0, a + b - 1)
        case "yager":
            # Scaled by the larger shortfall, so that no power underflows or overflows.
            less, more = sorted((1 - a, 1 - b))
            power = max(scoring.yager_power, 1e-3)
            return max(0.0, 1 - more * (1 + (less / more) ** power) ** (1 / power)) if more else 1.0
        case "dubois-prade":
            return a * b / max(a, b, scoring.dubois_alpha) if a and b else 0.0
