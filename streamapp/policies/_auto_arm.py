"""One arm of `auto`: keeping its belief up to date, and pricing a trial of it against the leader."""

import math

from streamapp.compiled import Record, compiled, inlined, record
from streamapp.policies import _auto_belief as beliefs
from streamapp.policies._auto_belief import BELIEF, GUESSES, HAZARDS, PACES
from streamapp.policies._auto_delays import INBOX, trust

LIFT = 4.0  # imagined clicks for an arm that a burst may be about
LIFTED_ARMS = 1.5  # how many arms a burst is expected to be about
MOST_LIFT_CHANCE = 0.5
LASTING = 0.1  # the chance that a burst's click rate outlasts it
RESTLESS = 2.5  # an unwatched arm is explored as if it changed this much faster,
MOST_HAZARD = 2e-4  # but no faster than this, since what is learned would not keep
YOUNG_SHARPNESS = 1.2  # evidence is counted this many times over when pricing a trial,
OLD_SHARPNESS = 2.0  # rising to this
MATURITY = 5.0  # over this many priors' worth of trials
MOST_WEIGHT = 1.2
LEAST_WEIGHT = 1e-7  # so that every arm has a chance
CROWDING = 1.0

ARM = record(
    belief=BELIEF,
    calm=BELIEF,  # the belief when the burst began
    inbox=INBOX,
    learned="i8",  # the visit at which the belief last took outcomes
    due="i8",  # the visit at which to review the rest:
    shares=("f4", GUESSES),  # each guess's probability
    mean="f4",
    variance="f4",
    credibility="f4",  # the part of `mean` that rests on outcomes and not on the prior,
    credit="f4",  # and what those outcomes add to it
    weight="f4",  # its chance of being shown, over the leader's
    bar="f4",  # the click rate to beat that `weight` was priced at
    crowded="f4",  # how many decisions it may have out before the next review
    phase="i4",  # the topic's `phase` at the last review
    era="u1",  # goes up when the decisions that are out are dropped
)


@compiled
def learn(arm: Record, prior: Record, visit: int, changing: float) -> None:
    """Moves the inbox's outcomes into the belief."""
    beliefs.suppose_change(arm.belief, prior, changing * (visit - arm.learned), 0.0, 0.0, 0.0)
    beliefs.update(arm.belief, prior, float(arm.inbox.clicks), float(arm.inbox.failures), trust(arm.inbox, arm.mean))
    arm.inbox.clicks = arm.inbox.failures = 0.0
    arm.learned = visit


@compiled
def enter_burst(arm: Record, prior: Record, arms: int) -> None:
    arm.calm = arm.belief
    beliefs.suppose_change(arm.belief, prior, 0.0, min(MOST_LIFT_CHANCE, LIFTED_ARMS / arms), LIFT, 0.0)


@compiled
def leave_burst(arm: Record, prior: Record) -> None:
    likeliest = 0
    for guess in range(GUESSES):
        if arm.shares[guess] > arm.shares[likeliest]:
            likeliest = guess
    clicks, failures = float(arm.belief.clicks[likeliest]), float(arm.belief.failures[likeliest])
    arm.belief = arm.calm
    beliefs.suppose_change(arm.belief, prior, 0.0, LASTING, clicks, failures)
    arm.inbox.clicks = arm.inbox.failures = arm.inbox.out = 0.0
    arm.era += 1


@compiled
def summarise(arm: Record, prior: Record, visit: int, changing: float) -> None:
    unwatched = changing * (visit - arm.learned)
    for guess in range(GUESSES):
        arm.shares[guess] = 0.0
    for pace in range(PACES):
        odds = prior.odds[pace] / (1.0 + min(RESTLESS * HAZARDS[pace], MOST_HAZARD) * unwatched)
        for guess in range(GUESSES):
            arm.shares[guess] += odds * arm.belief.weights[guess, pace]
    strength = prior.clicks + prior.failures
    level = prior.clicks / strength
    fresh, square, credibility, credit = 1.0, 0.0, 0.0, 0.0
    for guess in range(GUESSES):
        share = arm.shares[guess]
        mean, trials = beliefs.posterior(arm.belief, prior, guess)
        fresh -= share
        square += share * mean * (mean + (1.0 - mean) / (trials + 1.0))
        credibility += share * (1.0 - strength / trials)
        credit += share * arm.belief.clicks[guess] / trials
    square += max(0.0, fresh) * level * (level + (1.0 - level) / (strength + 1.0))
    mean = credit + max(0.0, 1.0 - credibility) * level
    arm.mean, arm.variance = mean, max(square - mean * mean, 1e-12)
    arm.credibility, arm.credit = credibility, credit


@inlined
def _improvement(mean: float, trials: float, bar: float) -> float:
    """E max(0, rate − bar), taking the arcsine of the rate's root to be normal."""
    angle = math.sqrt(bar * (1.0 - mean)) - math.sqrt(mean * (1.0 - bar))
    root = math.sqrt(trials)
    z = 2.0 * root * abs(angle)
    slope = math.sqrt(bar * (1.0 - mean)) + math.sqrt(mean * (1.0 - bar))
    slope = (bar + mean - 2.0 * bar * mean) / slope if abs(angle) < 1e-6 else (bar - mean) / angle
    loss = 0.4 * math.exp(-0.5 * z * z) / (1.0 + z * (1.25 + 0.8 * z))  # the normal loss function
    return max(0.0, mean - bar) + 0.5 * slope / root * loss


@compiled
def price(arm: Record, prior: Record, bar: float, eagerness: float, power: float) -> None:
    """Sets the arm's weight from what it might gain over `bar`, against what a trial is expected to lose."""
    strength = prior.clicks + prior.failures
    out = CROWDING * (arm.inbox.out + arm.inbox.clicks + max(0.0, arm.inbox.failures))
    fresh, gain = 1.0, 0.0
    for guess in range(GUESSES):
        mean, trials = beliefs.posterior(arm.belief, prior, guess)
        age = (trials - strength) / (trials + (MATURITY - 1.0) * strength)
        sharpness = YOUNG_SHARPNESS + (OLD_SHARPNESS - YOUNG_SHARPNESS) * age
        gain += arm.shares[guess] * _improvement(mean, sharpness * (trials + 1.0 + out), bar)
        fresh -= arm.shares[guess]
    gain += max(0.0, fresh) * _improvement(
        prior.clicks / strength, YOUNG_SHARPNESS * (strength + 1.0 + out), bar
    )
    worth = (eagerness * gain / max(bar - arm.mean, 1e-9)) ** power
    arm.weight, arm.bar = min(max(worth, LEAST_WEIGHT), MOST_WEIGHT), bar
