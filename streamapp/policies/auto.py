"""The default policy: it learns the click level, how fast things change and how late rewards come.

The arm with the highest expected click rate leads, with weight 1. Every other arm is weighted by what it
might gain over the leader. A visit draws from that table, so its propensity is exact, and the table is
revised only where there is news. docs/auto.md has the reasoning and the measurements.
"""

import math

from streamapp import draws
from streamapp.compiled import Record, compiled, inlined, record
from streamapp.policies import _auto_arm as arms
from streamapp.policies import _auto_delays as delays
from streamapp.policies._auto_belief import HAZARDS, PACES, PRIOR
from streamapp.policies._interface import Bandit, Param, Policy

PRIOR_CLICKS = 3.0  # a new arm's prior at low click levels; it flattens to uniform at a level of a half
PRIOR_ARMS = 10.0
HAZARD_TILT = 1.0
NEWS = 0.3  # clicks off a challenger's expectation that call for a review
LEADER_NEWS = 1.5  # clicks that the leader must fall short by
REVIEW = 0.2  # the longest time between reviews, in units of 1/√hazard visits,
REVIEW_SHARE = 0.05  # and as a share of the visits since the last upheaval
IDLE = 4.0  # how much longer an arm that is not being shown can wait
REPRICE = 0.1  # how far the bar may move, as a share of an arm's distance from it
HEDGE = 1.0
OPTIMISM = 0.0
SLUGGISH = 200.0
BLOCK = 0.1
EAGERNESS = 3.0
POWER = 1.4
BURST_EAGERNESS = 3.0
BURST_POWER = 1.25
X_HAZARD = 0.0
X_ARMS = 0.0
X_AGE = 0.0
X_BAGE = 0.0
X_LEVEL = 0.0
ERAS = 8  # a ticket holds its arm's era modulo this
UNTRACKED = ERAS * delays.TICKS  # the ticket of a decision made while no rewards were coming

STATE = record(
    prior=PRIOR,
    delays=delays.DELAYS,
    total="f8",  # of the eligible arms' weights
    eagerness="f8",
    changing="f8",
    leader="i8",
    offers="i8",  # `now.offers` when the table was made
    due="i8",  # the visit at which to revise the table,
    refit="i8",  # and the prior
    period="i8",  # visits between routine revisions
    upheaval="i8",  # the visit at which the last burst began
    phase="i4",  # goes up when a burst starts or ends, so it is odd during one
    waiting="?",  # there is news that could not be learned yet
)


@compiled
def _fit_prior(bandit: Bandit) -> None:
    """Centres the prior on the topic's arms, each counted as far as it is known."""
    state, prior = bandit.state, bandit.state.prior
    if not prior.clicks:
        prior.clicks = prior.failures = 1.0
        total = 0.0
        for pace in range(PACES):
            prior.odds[pace] = HAZARD_TILT**pace
            total += prior.odds[pace]
        for pace in range(PACES):
            prior.odds[pace] /= total
    trial = 1.0 / (prior.clicks + prior.failures)
    credit, credibility, square = trial, 2.0 * trial, 0.0
    for arm in bandit.arms:
        credit += arm.credit
        credibility += arm.credibility
    level = min(credit / credibility, 0.95)
    for arm in bandit.arms:
        square += arm.credibility * ((arm.mean - level) ** 2 + arm.variance)
    usual = max(1.0, PRIOR_CLICKS - 2.0 * level * (PRIOR_CLICKS - 1.0)) / min(level, 1.0 - level)
    variance = level * (1.0 - level)
    spread = (square + PRIOR_ARMS * variance / (usual + 1.0)) / (credibility + PRIOR_ARMS)
    strength = max(variance / spread - 1.0, 0.7 / min(level, 1.0 - level))
    prior.clicks, prior.failures = level * strength, (1.0 - level) * strength

    hazard = 0.0
    for pace in range(PACES):
        hazard += prior.odds[pace] * HAZARDS[pace]
    out = 0.0
    for arm in bandit.arms:
        out += arm.inbox.out
    state.changing = bandit.params.shifts / (1.0 + SLUGGISH * hazard * out * delays.silent_share(state.delays))
    hazard = max(hazard * state.changing, 1e-8)
    visit = bandit.now.visits
    state.period = 1 + int(min(REVIEW / math.sqrt(hazard), REVIEW_SHARE * (visit - state.upheaval)))
    if state.phase % 2:
        state.eagerness = BURST_EAGERNESS * ((visit - state.upheaval + 10.0) * level / len(bandit.eligible) / 10.0) ** X_BAGE
    else:
        state.eagerness = EAGERNESS * ((visit + 10.0) * level / len(bandit.eligible) / 300.0) ** X_AGE
    state.eagerness *= (hazard * 1e5) ** X_HAZARD * (len(bandit.eligible) / 6.0) ** X_ARMS * (level / 0.15) ** X_LEVEL
    state.refit = visit + state.period


@compiled
def _review(bandit: Bandit, index: int, in_step: bool) -> None:
    state, arm, visit = bandit.state, bandit.arms[index], bandit.now.visits
    delays.ripen(state.delays, arm.inbox)
    if arm.phase != state.phase and arm.phase % 2:
        arms.leave_burst(arm, state.prior)
    if _is_full(arm):
        if in_step:
            arms.learn(arm, state.prior, visit, state.changing)
        else:
            state.waiting = True
    if arm.phase != state.phase and state.phase % 2:
        arms.enter_burst(arm, state.prior, len(bandit.eligible))
    arms.summarise(arm, state.prior, visit, state.changing)
    arm.crowded = 1.5 * arm.inbox.out + 2.0 + 0.5 / arm.mean
    arm.phase, arm.bar = state.phase, -1.0
    arm.due = visit + int(state.period * (1.0 if index == state.leader else IDLE))


@compiled
def _revise(bandit: Bandit, in_step: bool) -> None:
    """Reviews the arms that are due, and makes the table of weights."""
    state, now = bandit.state, bandit.now
    if now.visits >= state.refit:
        _fit_prior(bandit)
    catching_up = in_step and state.waiting
    state.waiting &= not in_step
    leader, highest = 0, -1.0
    for index in bandit.eligible:
        arm = bandit.arms[index]
        if (
            now.visits >= arm.due
            or arm.phase != state.phase
            or (catching_up and _has_news(arm, index == state.leader))
        ):
            _review(bandit, index, in_step)
        if arm.mean > highest:
            leader, highest = index, arm.mean
    first = bandit.arms[leader]
    # While the leader's own results are out, its rivals are priced against less than its mean.
    unsettled = (
        first.inbox.out * first.variance / (highest * (1.0 - highest) + first.inbox.out * first.variance)
    )
    bar = min(max(highest + (OPTIMISM - HEDGE * unsettled) * math.sqrt(first.variance), 0.5 * highest), 0.9999)
    first.weight, first.bar = 1.0, -1.0
    state.total = 0.0
    for index in bandit.eligible:
        arm = bandit.arms[index]
        if index != leader and abs(bar - arm.bar) > REPRICE * abs(bar - arm.mean):
            arms.price(arm, state.prior, bar, state.eagerness, BURST_POWER if state.phase % 2 else POWER)
        state.total += arm.weight
    state.leader, state.offers, state.due = leader, now.offers, state.refit


@inlined
def _is_full(arm: Record) -> bool:
    return arm.inbox.clicks + arm.mean * (abs(arm.inbox.failures) - 0.05 - BLOCK * arm.inbox.out) > 0.0


@inlined
def _has_news(arm: Record, leads: bool) -> bool:
    inbox = arm.inbox
    shortfall = (inbox.clicks + inbox.failures) * arm.mean - inbox.clicks
    return (shortfall > LEADER_NEWS if leads else abs(shortfall) > NEWS) and _is_full(arm)


@compiled
def choose(bandit: Bandit) -> int:
    state, now = bandit.state, bandit.now
    in_step = delays.pass_time(state.delays, now)
    if (now.curious and bandit.params.bursts > 0.0) != (state.phase % 2 == 1):
        state.phase += 1
        state.due = state.refit = 0
        if now.curious:
            state.upheaval = now.visits
    if now.visits >= state.due or now.offers != state.offers or (in_step and state.waiting):
        _revise(bandit, in_step)
    left = draws.uniform(now) * state.total - 1.0
    if left > 0.0:
        for index in bandit.eligible:
            if index != state.leader:
                left -= bandit.arms[index].weight
                if left <= 0.0:
                    return index
    return state.leader


@compiled
def chance(bandit: Bandit, index: int) -> float:
    return bandit.arms[index].weight / bandit.state.total


@compiled
def track(bandit: Bandit, index: int) -> int:
    state, arm = bandit.state, bandit.arms[index]
    if bandit.now.feed_silent:
        return UNTRACKED
    delays.ripen(state.delays, arm.inbox)
    if _has_news(arm, index == state.leader):
        state.waiting = True
    arm.inbox.out += 1.0
    if arm.inbox.out > arm.crowded:
        arm.due = state.due = 0
    return arm.era % ERAS * delays.TICKS + delays.stamp(state.delays)


@inlined
def _take_back(bandit: Bandit, arm: Record) -> bool:
    """Undoes the decision in hand, unless it was never counted or was dropped with its burst."""
    state, ticket = bandit.state, bandit.now.ticket
    if ticket // delays.TICKS != arm.era % ERAS:
        return False
    delays.take_back(state.delays, arm.inbox, ticket)
    return True


@compiled
def hear(bandit: Bandit, index: int, reward: float) -> None:
    state, arm = bandit.state, bandit.arms[index]
    if _take_back(bandit, arm):
        delays.time_message(state.delays, bandit.now.age)
        arm.inbox.clicks += reward
        arm.inbox.failures += 1.0 - reward
        if _has_news(arm, index == state.leader):
            state.waiting = True


@compiled
def withdraw(bandit: Bandit, index: int) -> None:
    _take_back(bandit, bandit.arms[index])


@compiled
def welcome(bandit: Bandit, index: int) -> None:
    bandit.arms[index].learned = bandit.now.visits
    bandit.arms[index].phase = bandit.state.phase - bandit.state.phase % 2
    bandit.state.due = 0


@compiled
def estimate(bandit: Bandit, index: int) -> tuple[float, float]:
    arm, prior = bandit.arms[index], bandit.state.prior
    if not arm.variance:
        return prior.clicks or 1.0, prior.failures or 1.0
    trials = max(arm.mean * (1.0 - arm.mean) / arm.variance - 1.0, 0.1)
    return arm.mean * trials + arm.inbox.clicks, max((1.0 - arm.mean) * trials + arm.inbox.failures, 0.1)


POLICY = Policy(
    "auto",
    "Follows bursts and shifts, with nothing to tune",
    choose,
    chance=chance,
    track=track,
    hear=hear,
    withdraw=withdraw,
    welcome=welcome,
    estimate=estimate,
    params={
        "bursts": Param(1, "0 ignores the burst detector, to measure what it adds", high=1, whole=True),
        "shifts": Param(1, "0 assumes that click rates change only with bursts", high=1, whole=True),
    },
    state=STATE,
    arm=arms.ARM,
)
