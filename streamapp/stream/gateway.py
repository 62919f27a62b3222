"""Lets any worker answer for any topic. A request goes into the journal with an address to reply to."""

import asyncio
import itertools
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import aiokafka
import msgspec
import numpy as np

from streamapp.engine.messages import Reward, Visit, check_name, decode
from streamapp.errors import InvalidInput
from streamapp.stream import intake, journal
from streamapp.stream.job import Job
from streamapp.stream.writer import Records

_UNHEALTHY_AFTER = 30.0


class _Reply(msgspec.Struct, array_like=True):
    version: int
    answer: msgspec.Raw
    refusal: tuple[str, str] | None


class Gateway:
    def __init__(self, job: Job, replies_topic: str) -> None:
        self.job, self.stats, self._replies_topic = job, job.stats, replies_topic
        self._name, self._numbers = uuid.uuid4().hex, itertools.count()
        self._waiting: dict[str, asyncio.Future[bytes]] = {}
        self._visits: list[tuple[Visit, bytes, str]] = []
        self._rewards: list[tuple[Reward, asyncio.Future[None] | None]] = []
        self._has_visits, self._has_rewards = asyncio.Event(), asyncio.Event()
        self._is_listening = False
        job.send_replies = self._send_replies

    @property
    def ready(self) -> bool:
        return self.job.is_ready and self._is_listening

    @property
    def healthy(self) -> bool:
        limit = min(_UNHEALTHY_AFTER, self.job.options.stall_timeout / 2)
        return not self.job.failure.done() and self.job.longest_wait()[0] < limit

    async def decide(self, body: bytes) -> bytes:
        """A decision that its caller stops waiting for is voided, since it will never be shown."""
        visit = decode(Visit, _with_id(body))
        with self._expecting() as (address, answer):
            self._visits.append((visit, body, address))
            self._has_visits.set()
            try:
                return await answer
            except asyncio.CancelledError:
                self._queue_reward(Reward(visit.id, visit.topic, void=True), None)
                raise

    async def reward(self, body: bytes) -> None:
        written = asyncio.get_running_loop().create_future()
        self._queue_reward(decode(Reward, body), written)
        await written

    async def topics(self) -> list[dict[str, Any]]:
        partitions = range(self.job.writer.journal_partitions)
        lists = await asyncio.gather(*(self._ask(partition, None) for partition in partitions))
        return sorted(itertools.chain(*lists), key=lambda topic: -topic["visits"])

    async def topic(self, name: str) -> dict[str, Any] | None:
        return await self._ask(
            journal.key_hash(check_name(name, "topic")) % self.job.writer.journal_partitions, name
        )

    async def _ask(self, partition: int, topic: str | None) -> Any:
        with self._expecting() as (address, answer):
            await asyncio.shield(self.job.writer.to_journal([(partition, journal.Question(address, topic))]))
            return msgspec.json.decode(await answer)

    @contextmanager
    def _expecting(self) -> Iterator[tuple[str, asyncio.Future[bytes]]]:
        address = f"{self._name}/{next(self._numbers)}"
        self._waiting[address] = asyncio.get_running_loop().create_future()
        try:
            yield address, self._waiting[address]
        finally:
            del self._waiting[address]

    def _queue_reward(self, reward: Reward, written: asyncio.Future[None] | None) -> None:
        self._rewards.append((reward, written))
        self._has_rewards.set()

    async def run(self) -> None:
        await asyncio.gather(self._write_visits(), self._write_rewards(), self._listen())

    async def flush(self) -> None:
        while self._has_visits.is_set() or self._has_rewards.is_set():
            await asyncio.sleep(0.005)

    async def _write_visits(self) -> None:
        while await self._has_visits.wait():
            queued, self._visits, now = self._visits, [], time.time()
            rows = np.zeros(len(queued), journal.ROW)
            rows["arrival"], rows["offset"] = now, np.arange(len(queued))
            messages = intake.Messages([item[0] for item in queued], [item[1] for item in queued], rows)
            entries: list[tuple[int, Any]] = []
            for partition, piece in intake.split(messages, self.job.writer.journal_partitions):
                entry: Any = intake.entry_of(piece, None, now, self.job.options.max_lag)
                entry.reply_to = [queued[index][2] for index in piece.rows["offset"]]
                entries.append((partition, entry))
            await self.job.writer.to_journal(entries)
            if not self._visits:
                self._has_visits.clear()

    async def _write_rewards(self) -> None:
        while await self._has_rewards.wait():
            queued, self._rewards = self._rewards, []
            await self.job.writer.by_topic("rewards", [reward for reward, _ in queued])
            for _, written in queued:
                if written and not written.done():
                    written.set_result(None)
            if not self._rewards:
                self._has_rewards.clear()

    async def _partition_of(self, worker: str) -> int:
        return journal.key_hash(worker) % await self.job.writer.partition_count("replies")

    async def _send_replies(self, replies: list[tuple[str, Any]]) -> None:
        by_partition: dict[int, Records] = defaultdict(list)
        for address, answer in replies:
            refusal = (str(answer), answer.reason) if isinstance(answer, InvalidInput) else None
            reply = _Reply(1, msgspec.Raw(msgspec.json.encode(None if refusal else answer)), refusal)
            if (worker := address.partition("/")[0]) == self._name:
                self._receive(address, reply)
            else:
                by_partition[await self._partition_of(worker)].append(
                    (address.encode(), msgspec.json.encode(reply))
                )
        await self.job.writer.write("replies", by_partition)

    def _receive(self, address: str, reply: _Reply) -> None:
        if (answer := self._waiting.get(address)) and not answer.done():
            if reply.refusal:
                answer.set_exception(InvalidInput(*reply.refusal))
            else:
                answer.set_result(bytes(reply.answer))

    async def _listen(self) -> None:
        async with aiokafka.AIOKafkaConsumer(**self.job.client_options, fetch_max_wait_ms=1000) as consumer:
            partition = aiokafka.TopicPartition(self._replies_topic, await self._partition_of(self._name))
            consumer.assign([partition])
            await consumer.position(partition)
            self._is_listening = True
            async for record in consumer:
                if (address := record.key.decode()) in self._waiting:
                    self._receive(address, msgspec.json.decode(record.value, type=_Reply))


def _with_id(body: bytes) -> bytes:
    """Of two equal keys the later counts, so this id serves only if the body has none."""
    start, brace, rest = body.partition(b"{")
    separator = b"" if rest.lstrip().startswith(b"}") else b","
    return (
        b'{"id":"%s"%s%s' % (uuid.uuid4().hex.encode(), separator, rest)
        if brace and not start.strip()
        else body
    )
