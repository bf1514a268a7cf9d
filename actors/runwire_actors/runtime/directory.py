"""The directory: which topics have an actor in memory."""

from collections.abc import Callable, Iterator, Mapping

from runwire_actors.actors.run import RunActor
from runwire_actors.actors.topic import TopicActor
from runwire_actors.services.clock import Clock
from runwire_actors.services.envelope import Envelope
from runwire_protocol.state import Position
from runwire_protocol.topics import FEED


class Directory(Mapping[tuple[str, str], TopicActor]):
    """The actors in memory, by space and topic. It makes an actor when the first message for it comes."""

    def __init__(self, make_actor: Callable[[str, str], TopicActor], clock: Clock) -> None:
        self._make_actor = make_actor
        self._clock = clock
        self._actors: dict[tuple[str, str], TopicActor] = {}

    def __getitem__(self, address: tuple[str, str]) -> TopicActor:
        return self._actors[address]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._actors)

    def __len__(self) -> int:
        return len(self._actors)

    def everyone(self) -> list[TopicActor]:
        return list(self._actors.values())

    def runs(self) -> list[RunActor]:
        return [actor for actor in self._actors.values() if type(actor) is RunActor]

    def run(self, space: str, topic: str) -> RunActor | None:
        """The actor of a run's topic, if it is in memory."""
        actor = self._actors.get((space, topic))
        return actor if type(actor) is RunActor else None

    def deliver(self, space: str, topic: str, envelope: Envelope) -> None:
        actor = self._actors.get((space, topic))
        if actor is None:
            actor = self._actors[space, topic] = self._make_actor(space, topic)
        actor.tell(envelope)

    def tell_feed(self, space: str, envelope: Envelope) -> None:
        """Tell a space's feed, if it is in memory. One that wakes later reads the rows from the store."""
        if feed := self._actors.get((space, FEED)):
            feed.tell(envelope)

    def head(self, space: str, topic: str) -> Position | None:
        """The position of a topic's last broadcast, or None if the topic is not in memory.

        Views ask for this regularly. That counts as a use, so a topic that has a view is not evicted.
        """
        actor = self._actors.get((space, topic))
        if actor is None or actor.published is None:
            return None
        actor.used_at = self._clock.ticked_at
        return Position(*actor.published)

    def evict(self, actor: TopicActor) -> None:
        """Take an actor out of memory. The next message for its topic wakes a new one from the store."""
        self._actors.pop((actor.space, actor.topic)).halt()

    def evict_all(self) -> None:
        for actor in self.everyone():
            self.evict(actor)
