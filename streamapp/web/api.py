"""The HTTP routes. Every answer comes through the worker's gateway to Kafka."""

import asyncio
import heapq
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from streamapp.errors import InvalidInput
from streamapp.web.options import WebOptions
from streamapp.web.responses import json_response, refusal, unavailable

# No page waits for a reward, so it may sit out a change of leader in Kafka.
_REWARD_DEADLINE = 5.0


class Api:
    def __init__(self, gateway: Any, options: WebOptions) -> None:
        self._gateway = gateway
        self._options = options
        self._pending = 0

    async def decide(self, request: web.Request) -> web.Response:
        async def answer(body: bytes) -> web.Response:
            return web.Response(body=await self._gateway.decide(body), content_type="application/json")

        return await self._post(request, answer, self._options.deadline)

    async def reward(self, request: web.Request) -> web.Response:
        async def answer(body: bytes) -> web.Response:
            await self._gateway.reward(body)
            return json_response({"accepted": True})

        return await self._post(request, answer, _REWARD_DEADLINE)

    async def _post(
        self, request: web.Request, answer: Callable[[bytes], Awaitable[web.Response]], deadline: float
    ) -> web.Response:
        if self._pending >= self._options.max_pending:
            return unavailable("overloaded", f"{self._pending} requests are already in progress")
        self._pending += 1
        try:
            async with asyncio.timeout(deadline):
                return await answer(await request.read())
        except TimeoutError:
            return unavailable("deadline", f"no answer through Kafka within {deadline:g} s")
        finally:
            self._pending -= 1

    async def topics(self, request: web.Request) -> web.Response:
        search, limit = request.query.get("search", ""), request.query.get("limit", "1000")
        if not (limit.isascii() and limit.isdigit() and len(limit) < 10):
            raise InvalidInput("limit must be a whole number")
        found = [topic for topic in await self._gateway.topics() if search in topic["topic"]]
        busiest = heapq.nlargest(int(limit), found, key=lambda topic: topic["visits"])
        return json_response({"topics": busiest, "total": len(found)})

    async def topic(self, request: web.Request) -> web.Response:
        if (topic := await self._gateway.topic(request.match_info["topic"])) is None:
            return refusal(404, "unknown_topic", "topic has had no visit or control")
        return json_response(topic)

    async def healthz(self, request: web.Request) -> web.Response:
        if not self._gateway.healthy:
            return unavailable("stalled", "the worker has stopped making progress")
        return json_response({"healthy": True})

    async def readyz(self, request: web.Request) -> web.Response:
        if not self._gateway.ready:
            return unavailable("not_ready", "the worker is starting, recovering state or stopping")
        return json_response({"ready": True})
