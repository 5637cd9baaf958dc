"""The segmenter's and the scorer's stages in one process, with no sockets between them."""

from collections.abc import Iterable, Iterator

from coilscan.stream.config import Config
from coilscan.stream.stages.scorer import ScorerStage
from coilscan.stream.stages.segmenter import SegmenterStage
from coilscan.stream.wire.messages import Event, Events, Message


class Chain:
    def __init__(self, config: Config | None = None) -> None:
        self._segmenter, self._scorer = SegmenterStage(config), ScorerStage()

    @property
    def refused(self) -> int:
        """How many coils did not fit their settings."""
        return self._segmenter.refused

    def events(self, messages: Iterable[Message]) -> Iterator[Event]:
        for message in messages:
            for results in self._segmenter.handle(message, 0):
                for scored in self._scorer.handle(results, 0):
                    if isinstance(scored, Events):
                        yield from scored.events
