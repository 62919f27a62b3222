"""What `auto` believes about one arm: a few guesses at when its click rate last changed.

This is Bayesian online change-point detection (Adams and MacKay, 2007) in fixed memory. A guess holds the
clicks and failures since its change, and has one weight for each of several rates of change, whose odds
all the arms of a topic learn together. Whatever weight no guess holds is on "it changed just now".
"""

import math

from streamapp.compiled import Record, compiled, inlined, record

GUESSES = 5  # oldest first
HAZARDS = (2e-7, 3e-6, 4e-5, 6e-4, 1e-2)  # the chance, a visit, that an arm's click rate is drawn anew
PACES = len(HAZARDS)
LEAST_ODDS = 1e-6  # keeps every hazard within reach of new evidence
LEAST_WEIGHT = 1e-20

BELIEF = record(clicks=("f4", GUESSES), failures=("f4", GUESSES), weights=("f4", (GUESSES, PACES)))
# What the arms of a topic share: the Beta that a new click rate is drawn from, and each hazard's odds.
PRIOR = record(clicks="f8", failures="f8", odds=("f8", PACES), scratch=("f8", GUESSES))


@inlined
def _log_beta(a: float, b: float) -> float:
    """Stirling's approximation of log B(a, b), less a constant."""
    n = a + b
    correction = (n / (a * b) - 1.0 / n) / 12.0
    return (a - 0.5) * math.log(a / n) + (b - 0.5) * math.log(b / n) - 0.5 * math.log(n) + correction


@inlined
def posterior(belief: Record, prior: Record, guess: int) -> tuple[float, float]:
    """A guess's mean click rate, and the number of trials that it is worth."""
    clicks = prior.clicks + belief.clicks[guess]
    trials = clicks + prior.failures + belief.failures[guess]
    return clicks / trials, trials


@inlined
def weight(belief: Record, prior: Record, guess: int) -> float:
    total = 0.0
    for pace in range(PACES):
        total += prior.odds[pace] * belief.weights[guess, pace]
    return total


@compiled
def _make_room(belief: Record, prior: Record) -> None:
    """Merges the two neighbouring guesses that are least worth keeping apart, which frees the last place."""
    older, least, share = 0, math.inf, 0.0
    mean, trials = posterior(belief, prior, 0)
    mass = weight(belief, prior, 0) + LEAST_WEIGHT
    for guess in range(1, GUESSES):
        next_mean, next_trials = posterior(belief, prior, guess)
        next_mass = weight(belief, prior, guess) + LEAST_WEIGHT
        spread, next_spread = mean * (1.0 - mean) * next_trials, next_mean * (1.0 - next_mean) * trials
        apart = (mean - next_mean) ** 2 * (spread + next_spread) * trials * next_trials
        divergence = ((spread - next_spread) ** 2 + apart) / (spread * next_spread)  # symmetric, of normals
        part = mass / (mass + next_mass)
        cost = divergence**2 * part * next_mass
        if cost < least:
            older, least, share = guess - 1, cost, part
        mean, trials, mass = next_mean, next_trials, next_mass

    mean, trials = posterior(belief, prior, older)
    next_mean, next_trials = posterior(belief, prior, older + 1)
    mean = share * mean + (1.0 - share) * next_mean
    trials = 1.0 / (share / trials + (1.0 - share) / next_trials)
    belief.clicks[older] = max(0.0, mean * trials - prior.clicks)
    belief.failures[older] = max(0.0, (1.0 - mean) * trials - prior.failures)
    for pace in range(PACES):
        belief.weights[older, pace] += belief.weights[older + 1, pace]
    for guess in range(older + 1, GUESSES - 1):
        belief.clicks[guess], belief.failures[guess] = belief.clicks[guess + 1], belief.failures[guess + 1]
        for pace in range(PACES):
            belief.weights[guess, pace] = belief.weights[guess + 1, pace]


@compiled
def suppose_change(
    belief: Record, prior: Record, visits: float, chance: float, clicks: float, failures: float
) -> None:
    """Adds the guess that the rate has changed, in the last `visits` or by an event of this `chance`."""
    _make_room(belief, prior)
    belief.clicks[GUESSES - 1], belief.failures[GUESSES - 1] = clicks, failures
    for pace in range(PACES):
        keep, kept = (1.0 - chance) / (1.0 + HAZARDS[pace] * visits), 0.0
        for guess in range(GUESSES - 1):
            belief.weights[guess, pace] *= keep
            kept += belief.weights[guess, pace]
        belief.weights[GUESSES - 1, pace] = max(1.0 - kept, LEAST_WEIGHT)


@compiled
def update(belief: Record, prior: Record, clicks: float, failures: float, trust: float) -> None:
    """Bayes' rule for a block of outcomes. `failures` is negative when late clicks take some back."""
    scratch, best = prior.scratch, -math.inf
    for guess in range(GUESSES):
        a, b = prior.clicks + belief.clicks[guess], prior.failures + belief.failures[guess]
        belief.clicks[guess] += clicks
        belief.failures[guess] = max(0.0, belief.failures[guess] + failures)
        scratch[guess] = _log_beta(a + clicks, prior.failures + belief.failures[guess]) - _log_beta(a, b)
        best = max(best, scratch[guess])
    for guess in range(GUESSES):
        scratch[guess] = math.exp(max(trust * (scratch[guess] - best), -40.0))
    total = 0.0
    for pace in range(PACES):
        likelihood = 0.0
        for guess in range(GUESSES):
            likelihood += belief.weights[guess, pace] * scratch[guess]
        scale = 1.0 / likelihood
        for guess in range(GUESSES):
            belief.weights[guess, pace] = max(
                belief.weights[guess, pace] * scratch[guess] * scale, LEAST_WEIGHT
            )
        prior.odds[pace] *= likelihood
        total += prior.odds[pace]
    for pace in range(PACES):
        prior.odds[pace] = max(prior.odds[pace] / total, LEAST_ODDS)
