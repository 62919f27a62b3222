"""Who may call: holders of the token, or without one, programs on this machine. Never another website."""

import base64
import hmac

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from streamapp.web.options import is_loopback
from streamapp.web.responses import refusal

_PROBES = ("/healthz", "/readyz")


def access_guard(token: str | None) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in _PROBES:
            return await handler(request)
        scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
        scheme = scheme.lower()
        if token and not hmac.compare_digest(_secret(scheme, credentials.strip()), token.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="streamapp: any name, the token as password"'}
            return refusal(401, "unauthorized", "send the header `Authorization: Bearer <token>`", challenge)
        # A website can point a name of its own at 127.0.0.1, and would then count as the same origin.
        if not token and not is_loopback(_host_name(request.host)):
            return refusal(403, "foreign_host", "without a token, the Host header must name loopback")
        # Browsers send Origin with every POST, and a remembered Basic login too, but never a bearer token.
        if request.method == "POST" and "Origin" in request.headers and not (token and scheme == "bearer"):
            return refusal(403, "cross_site", "web pages may not post here; call from the site's server")
        return await handler(request)

    return guard


def _secret(scheme: str, credentials: str) -> bytes:
    try:
        if scheme == "basic":
            return base64.b64decode(credentials).partition(b":")[2]
        return credentials.encode("ascii") if scheme == "bearer" else b""
    except ValueError:
        return b""


def _host_name(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
