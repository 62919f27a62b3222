"""JSON answers, and the one shape that every error has."""

from collections.abc import Mapping

import msgspec
import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from streamapp.errors import InvalidInput


class Refusal(msgspec.Struct):
    """`reason` is a label from a fixed set; `error` is a sentence, which names the field at fault."""

    reason: str
    error: str


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    body = orjson.dumps(value, default=msgspec.to_builtins, option=orjson.OPT_SERIALIZE_NUMPY)
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")


def refusal(status: int, reason: str, error: str, headers: Mapping[str, str] | None = None) -> web.Response:
    return json_response(Refusal(reason, error), status, headers)


def unavailable(reason: str, error: str) -> web.Response:
    return refusal(503, reason, error, {"Retry-After": "1"})


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except InvalidInput as error:
        return refusal(400, error.reason, str(error))
    except web.RequestPayloadError:
        return refusal(400, "invalid_body", "the body is cut short, or not in its Content-Encoding")
    except web.HTTPRequestEntityTooLarge:
        return refusal(413, "too_large", f"the body is over {request.client_max_size} bytes")
    except web.HTTPClientError as error:
        allowed = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
        return refusal(error.status, error.reason.lower().replace(" ", "_"), error.reason, allowed)
