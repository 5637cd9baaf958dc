"""The options of the assessment."""

import math
from dataclasses import dataclass, field
from typing import Literal, get_args

Membership = Literal["dci", "lee", "pratt", "spread", "pvalue"]
TNorm = Literal["product", "minimum", "lukasiewicz", "yager", "dubois-prade"]

MAX_SPAN_SCANS = 150


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """Scoring"""

    membership: Membership = field(
        default="dci", metadata={"help": "How a found edge's distance from its ideal edge becomes credit."}
    )
    max_span: float = field(
        default=MAX_SPAN_SCANS, metadata={"help": "The widest span, in scans, of marks that mean one edge."}
    )
    min_spread: float = field(
        default=1.0, metadata={"help": "The least deviation, in scans, assumed of an ideal edge's marks."}
    )
    min_dof: int = field(default=4, metadata={"help": "The fewest degrees of freedom of Student's t."})
    tolerance: float = field(
        default=5.0, metadata={"help": "The deviation, in scans, assumed of an ideal edge with one mark."}
    )
    plateau: float = field(
        default=0.8, metadata={"help": "dci: the confidence level inside which an edge earns full credit."}
    )
    support: float = field(
        default=0.99, metadata={"help": "dci: the confidence level outside which an edge earns nothing."}
    )
    pratt_scale: float = field(default=1 / 9, metadata={"help": "The p of Pratt's 1 / (1 + p d²)."})
    t_norm: TNorm = field(default="product", metadata={"help": "How OSSR and USSR combine into SSR."})
    yager_power: float = field(default=2.0, metadata={"help": "The exponent of Yager's t-norm."})
    dubois_alpha: float = field(default=0.5, metadata={"help": "The α of Dubois and Prade's t-norm."})
    f1_margin: float = field(
        default=5.0, metadata={"help": "F1: how far, in scans, a found edge may lie from a mark."}
    )
    window: int = field(default=3000, metadata={"help": "The scans that the windowed SSR looks back over."})

    def __post_init__(self) -> None:
        for key, choices in (("membership", get_args(Membership)), ("t_norm", get_args(TNorm))):
            self._require(key, getattr(self, key) in choices, f"one of {', '.join(choices)}")
        for key in ("max_span", "min_spread", "tolerance", "f1_margin"):
            self._require(key, 0 <= getattr(self, key) < math.inf, "finite and not negative")
        for key in ("pratt_scale", "yager_power", "window"):
            self._require(key, 0 < getattr(self, key) < math.inf, "finite and above 0")
        for key in ("plateau", "support"):
            self._require(key, 0 < getattr(self, key) < 1, "a confidence level between 0 and 1")
        self._require("plateau", self.plateau <= self.support, f"at most support ({self.support})")
        self._require("min_dof", self.min_dof in range(1, 1001), "a whole number from 1 to 1000")
        self._require("dubois_alpha", 0 <= self.dubois_alpha <= 1, "from 0 to 1")

    def _require(self, key: str, holds: bool, rule: str) -> None:
        if not holds:
            raise ValueError(f"{key} must be {rule}, not {getattr(self, key)!r}")
