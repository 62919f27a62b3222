"""A worker's web server."""

from typing import Any

from aiohttp import web

from streamapp.errors import StreamappError
from streamapp.web.api import Api
from streamapp.web.guards import access_guard
from streamapp.web.options import WebOptions
from streamapp.web.responses import errors_as_json


async def start(gateway: Any, options: WebOptions) -> web.AppRunner:
    """Serves on the running loop until the runner's `cleanup()`. With port 0 it listens nowhere."""
    api = Api(gateway, options)
    app = web.Application(middlewares=[access_guard(options.token), errors_as_json])
    app.add_routes(
        [
            web.post("/v1/decide", api.decide),
            web.post("/v1/reward", api.reward),
            web.get("/v1/topics", api.topics),
            web.get("/v1/topics/{topic:.+}", api.topic),
            web.get("/healthz", api.healthz),
            web.get("/readyz", api.readyz),
        ]
    )
    # Cancelling the handler of a client that hung up is what voids its decision.
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=2)
    await runner.setup()
    try:
        if options.web_port:
            await web.TCPSite(runner, options.web_host, options.web_port, backlog=1024).start()
    except OSError as error:
        await runner.cleanup()
        raise StreamappError(f"cannot serve HTTP; choose another --web-host or --web-port: {error}") from None
    return runner
