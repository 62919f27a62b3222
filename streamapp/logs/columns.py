"""Which column plays which role."""

import re
from collections.abc import Sequence

from streamapp.errors import StreamappError
from streamapp.logs.options import LogOptions

# Earlier names win. Case, spaces, punctuation and a unit in brackets are ignored.
USUAL_NAMES = {
    "time": "ts timestamp datetime eventtime eventtimestamp eventts timestampms tsms timestamputc timeutc "
    "unixtime unixtimestamp epoch createdat time date eventdate day week month hour period t",
    "item": "arm shown armid item itemid action actionid movieid articleid productid contentid videoid "
    "trackid songid adid variant variantid sku movie article product video track song term page url path "
    "title",
    "reward": "reward click clicked isclick conversion converted",
    "propensity": "propensity propensityscore pscore actionprob actionprobability probability prob",
    "topic": "topic topicid",
    "count": "count counts visits views pageviews",
}
_NAMES = {role: names.split() for role, names in USUAL_NAMES.items()}
TRENDS_TERM = re.compile(r".+[:：]\s*[(（].+")


def _plain(name: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.casefold())


def _given(role: str, options: LogOptions) -> str | None:
    return getattr(options, f"{role}_column")


def is_trends(header: Sequence[str]) -> bool:
    return sum(bool(TRENDS_TERM.fullmatch(name)) for name in header[1:]) >= max(1, len(header) / 2)


def recognise(header: Sequence[str], options: LogOptions) -> dict[str, int]:
    """The position of each role that the header has."""
    if is_trends(header) and not options.item_column:
        return {"time": 0}  # in any language, and whatever the terms are
    found: dict[str, int] = {}
    folded, plain = [name.casefold() for name in header], [_plain(name) for name in header]
    for role in _NAMES:
        if (given := _given(role, options)) and given.strip().casefold() in folded:
            found[role] = header.index(given) if given in header else folded.index(given.strip().casefold())
    for role, usual in _NAMES.items():
        if _given(role, options) is None:
            free = [plain.index(name) for name in usual if name in plain]
            if free := [position for position in free if position not in found.values()]:
                found[role] = free[0]
    return found


def find_columns(header: Sequence[str], options: LogOptions) -> dict[str, int]:
    """Like `recognise`, but it refuses a header that leaves doubt, and pairs a date with a time of day."""
    found, plain = recognise(header, options), [_plain(name) for name in header]
    for role in _NAMES:
        if role not in found and (role == "time" or _given(role, options)):
            raise no_column(role, header)
    for role, position in found.items():
        if header.count(header[position]) > 1:
            raise StreamappError(
                f"two columns are named {header[position]!r}; rename the one that is no {role}"
            )
    if plain[found["time"]] == "time" and "date" in plain:
        found["date"] = plain.index("date")
    return found


def no_column(role: str, header: Sequence[str]) -> StreamappError:
    names = ", ".join(f"{name!r:.40}" for name in header[:20])
    return StreamappError(
        f"no {role} column among {names}; name it with --{role}-column, or give --header if the file has none"
    )
