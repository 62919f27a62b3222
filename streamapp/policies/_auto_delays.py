"""How `auto` learns from decisions whose rewards are still out.

A decision with no reward yet turns into a failure gradually, at the pace at which this topic's rewards
have been arriving, and a reward takes back whatever part had turned. All of a topic's decisions ripen on
one clock, so an arm needs a single number for those it has out, and a decision only its ticket.
"""

import math

from streamapp.compiled import Record, inlined, record

TICK = 2.0**-12  # of the ripening clock, in which e^-1 of a decision is left after 1
RIPE = 16.0  # nothing is left
TICKS = 2**27  # a ticket holds the clock modulo this
MEMORY = 200.0  # messages
WARINESS = 0.4
LAG = 2.5
PATIENCE = 3.0  # delays to wait for a message before believing a silence

DELAYS = record(
    ticks="i8",
    part_tick="f8",
    clock="f8",  # `now.clock` at the last visit
    quiet="f8",  # seconds since the last message
    delay="f8",  # the mean age of a message
    messages="f8",
    answered="f8",  # decisions of late that got a message,
    unanswered="f8",  # and that ripened without one
    heard="?",  # a message has come since outcomes were last in step
)
# An arm's outcomes that are not yet in its belief.
INBOX = record(clicks="f4", failures="f4", out="f4", usually_out="f4", ticks="i4")


@inlined
def _left(delays: Record, since: int) -> float:
    ticks = (delays.ticks - since) & (TICKS - 1)
    return math.exp(-TICK * ticks) if ticks else 1.0


@inlined
def stamp(delays: Record) -> int:
    return delays.ticks & (TICKS - 1)


@inlined
def silent_share(delays: Record) -> float:
    """The share of decisions that get no message."""
    return (delays.unanswered + 1.0) / (delays.unanswered + delays.answered + 1.0)


@inlined
def pass_time(delays: Record, now: Record) -> bool:
    """Moves the ripening clock to this visit. Says whether clicks and failures are now in step.

    They are not while a coarse clock stands still and clicks come, nor while a batch is decided and its
    clicks cannot come. Either would look like a change in the click rate.
    """
    seconds = max(0.0, now.clock - delays.clock) if now.visits else 0.0
    delays.clock = now.clock
    delays.quiet += seconds
    if delays.unanswered < 0.01 * delays.answered:  # zeros are sent, so silence means little
        ripening, in_step = seconds / now.reward_window, True
    else:
        delay = delays.delay if delays.messages else now.reward_window / 20.0
        ripening = math.sqrt(silent_share(delays)) * seconds / delay if delay > 0.0 else RIPE
        in_step = ripening > 0.0 and (delays.heard or delays.quiet > PATIENCE * delay or not delays.messages)
    if in_step and delays.heard:
        delays.heard, delays.quiet = False, 0.0
    delays.part_tick += min(ripening, RIPE) / TICK
    whole = int(delays.part_tick)
    delays.ticks += whole
    delays.part_tick -= whole
    return in_step


@inlined
def ripen(delays: Record, inbox: Record) -> None:
    if inbox.out > 0.0:
        ripened = inbox.out * (1.0 - _left(delays, inbox.ticks))
        if inbox.out - ripened < 1e-6:
            ripened = inbox.out
        inbox.out -= ripened
        inbox.failures += ripened
        delays.unanswered += ripened
    inbox.ticks = stamp(delays)


@inlined
def take_back(delays: Record, inbox: Record, since: int) -> None:
    """Undoes a decision stamped `since`."""
    ripen(delays, inbox)
    left = _left(delays, since)
    inbox.out = max(0.0, inbox.out - left)
    inbox.failures -= 1.0 - left
    delays.unanswered = max(0.0, delays.unanswered - (1.0 - left))


@inlined
def trust(inbox: Record, mean: float) -> float:
    """How far the inbox counts as evidence of a change.

    While an arm's traffic is steady its clicks and failures lag alike, whatever the shape of the delays.
    While it swings they may not, and the error grows with the clicks that are out.
    """
    swing = inbox.out - inbox.usually_out
    error = mean * swing * swing / (1.0 + max(inbox.out, inbox.usually_out))
    ripened = inbox.clicks + abs(inbox.failures)
    inbox.usually_out += swing * ripened / (ripened + LAG * inbox.out)
    return 1.0 / (1.0 + WARINESS * error)


@inlined
def time_message(delays: Record, age: float) -> None:
    delays.heard = True
    delays.messages = min(delays.messages + 1.0, MEMORY)
    if age != delays.delay:
        delays.delay += (max(0.0, age) - delays.delay) / delays.messages
        if delays.delay < 1e-9:
            delays.delay = 0.0
    delays.answered += 1.0
    if delays.answered > 10.0 * MEMORY:
        delays.answered *= 0.5
        delays.unanswered *= 0.5
