"""Many visits or rewards at once, as columns. The result is the same as one at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from streamapp.engine import steps
from streamapp.engine.core import Core, addresses
from streamapp.engine.keys import set_keys
from streamapp.engine.layout import EVENT, NEEDS_ARMS, REFUSED, REWARD, SHADOWED, UNKNOWN
from streamapp.engine.offers import name_hash, offer_of
from streamapp.engine.topic import Topic
from streamapp.errors import InvalidInput


@dataclass
class Batch:
    """`events` holds each event's times, reward and flags; applying the batch fills in the rest."""

    topics: Sequence[str]  # distinct
    topic_indices: np.ndarray
    events: np.ndarray
    offers: Sequence[tuple[str, ...] | None] = (None,)  # distinct; None is the topic's own arms
    offer_indices: np.ndarray | None = None  # all 0 if not given
    shown: Sequence[str | None] | None = None
    refusals: dict[int, InvalidInput] = field(default_factory=dict)

    def offered(self, index: int) -> tuple[str, ...] | None:
        return self.offers[0 if self.offer_indices is None else self.offer_indices[index]]


def new_events(ids: list[str] | np.ndarray) -> np.ndarray:
    events = np.zeros(len(ids), EVENT)
    set_keys(events, ids)
    return events


def apply_rewards(core: Core, batch: Batch) -> None:
    topics = [core.topics.get(name) for name in batch.topics]
    events = batch.events
    events["topic"], events["outcome"] = addresses(topics)[batch.topic_indices], UNKNOWN
    events["flags"] |= REWARD
    index = -1
    while (index := steps.step_many(events, index + 1)) < len(events):
        core.attend(core.topics[batch.topics[batch.topic_indices[index]]], events["outcome"][index])


class _Visits:
    """One pass over a batch of visits."""

    def __init__(self, core: Core, batch: Batch) -> None:
        self._core, self._batch, self._events = core, batch, batch.events
        self._topics: list[Topic | None] = [core.topics.get(name) for name in batch.topics]
        self._offers = [arms and offer_of(arms) for arms in batch.offers]  # kept alive while in use
        self.arms, self._named = np.empty(len(batch.events), object), 0
        self.shown: dict[int, str] = {}

    def run(self) -> None:
        batch, events = self._batch, self._events
        offers = np.array([offer.address if offer else 0 for offer in self._offers], np.int64)
        events["offer"] = offers[0] if batch.offer_indices is None else offers[batch.offer_indices]
        if batch.shown:
            events["shown_name"] = np.array([name_hash(arm) for arm in batch.shown], np.uint64)
        if None in self._topics:
            self._start_topics()
        events["topic"], events["outcome"] = addresses(self._topics)[batch.topic_indices], REFUSED
        for index in batch.refusals:
            events["topic"][index] = 0
        index = 0
        while (index := steps.step_many(events, index)) < len(events):
            index += not self._attend(index)
        self._name_arms(len(events))

    def _start_topics(self) -> None:
        """Makes the new topics, and refuses the visits that came before theirs could be made."""
        batch, topics = self._batch, self._topics
        is_new = np.array([topic is None for topic in topics])[batch.topic_indices]
        for index, number in zip(
            np.flatnonzero(is_new).tolist(), batch.topic_indices[is_new].tolist(), strict=True
        ):
            if topics[number] is None:
                try:
                    topics[number] = self._core.start_topic(batch.topics[number], batch.offered(index))
                except InvalidInput as error:
                    batch.refusals[index] = error

    def _attend(self, index: int) -> bool:
        batch, events = self._batch, self._events
        number = batch.topic_indices.item(index)
        topic, outcome = self._core.topics[batch.topics[number]], events["outcome"].item(index)
        if outcome != NEEDS_ARMS:
            return self._core.attend(topic, outcome)
        self._name_arms(index)  # a slot may be about to change hands
        address = topic.address
        try:
            self._core.attend(
                topic, outcome, batch.offered(index), batch.shown[index] if batch.shown else None
            )
        except InvalidInput as error:
            batch.refusals[index], events["outcome"][index] = error, REFUSED
            return False
        if topic.address != address:
            rest = events["topic"][index:]
            rest[rest == address] = topic.address
        return True

    def _name_arms(self, end: int) -> None:
        start, self._named, topics = self._named, end, self._topics
        events, numbers = self._events[start:end], self._batch.topic_indices[start:end]
        if len(topics) == 1 and topics[0] and not self._batch.refusals:
            self.arms[start:end] = np.array(topics[0].arms, object).take(events["arm"])
        else:
            pairs = zip(map(topics.__getitem__, numbers.tolist()), events["arm"].tolist(), strict=True)
            self.arms[start:end] = [
                topic.arms[slot] if topic and topic.arms else None for topic, slot in pairs
            ]
        for index in np.flatnonzero(events["flags"] & SHADOWED).tolist():
            self.shown[start + index] = self._core.topics[self._batch.topics[numbers[index]]].arms[
                events["shown"][index]
            ]


def apply_visits(core: Core, batch: Batch) -> tuple[np.ndarray, dict[int, str]]:
    """Returns each visit's arm (meaningless if it was refused) and, by index, the arms really shown."""
    visits = _Visits(core, batch)
    visits.run()
    return visits.arms, visits.shown
