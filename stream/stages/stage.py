"""A stage takes a message and returns messages. It owns no socket, thread or clock."""

from collections.abc import Sequence

from coilscan.stream.wire.messages import Control, Health, Message, Reply


class Stage:
    """Times are wall-clock nanoseconds since 1970."""

    def handle(self, message: Message, now_ns: int, origin: int = 0) -> Sequence[Message]:
        """`origin` tells the node's inputs apart. Raise WireError to have a message counted as bad."""
        raise NotImplementedError

    def tick(self, now_ns: int) -> None:
        """Called after each burst of messages, and at every beat."""

    def follow_up(self, now_ns: int) -> Sequence[Message]:
        """Called after each burst of messages. Single answers have been sent by then; a bundle has not."""
        return ()

    def beat(self, now_ns: int) -> Sequence[Message]:
        """Called a few times a second, for what must be sent because time has passed."""
        return ()

    def control(self, request: Control, now_ns: int) -> tuple[Reply, Sequence[Message]]:
        return Reply(ok=False, text="this address is not a source's"), ()

    def report(self, health: Health) -> None:
        """Fill in the stage's part of the node's health, a few times a second."""

    def survey(self, nodes: Sequence[Health]) -> None:
        """Take note of every node that this one knows of, itself first, a few times a second."""

    def holds(self, passage: int) -> bool:
        """Whether the stage would still need this ended passage again after a restart."""
        return False

    def close(self) -> Sequence[Message]:
        """The node is stopping, or its inputs have ended."""
        return ()
