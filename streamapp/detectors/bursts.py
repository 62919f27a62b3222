"""Each topic's burst detector: a learned baseline, and evidence that traffic has left it.

The paper's Gamma-quantile test alone calls one calm visit in twenty curious. Here a burst starts or ends
only when that test says so and a sequential likelihood-ratio test, of the baseline against four times the
baseline, has gathered enough evidence too.
"""

import math

from streamapp.compiled import Record, compiled, inlined, record
from streamapp.detectors import _baseline, _pace, gamma_quantile
from streamapp.detectors._baseline import BASELINE, TALLY, add, clear, rate

WINDOW = 10  # the paper's Δ
QUANTILE = 4.695227540344491  # gamma_quantile.unit_threshold(WINDOW, 0.95), which would import scipy
RATIO = 4.0
STEEP = 12.0
LEAST_RATIO = 2.2
SUSPICION = 3.0  # nats of evidence at which a run is looked at closely
START_EVIDENCE = 1.5  # nats, plus CAUTION × the log of the calm visits seen for each burst
CAUTION = 1.2
END_EVIDENCE = 3.0  # nats, plus the log of the calm visits that the burst has displaced
LEAST_HISTORY = 8.0  # visits
LONGEST_GAP = 12.0  # in mean gaps; a longer one is an outage, and counts as this long
LULL = 0.65  # a return from under this share of the slow average is not a burst
RAGGED_MARGIN, MOST_MARGIN = 3.0, 0.75
SETTLING = 35.0  # seconds of visits, after stale ones, that may still come partition by partition
NEW_LEVEL_SECONDS = 7200.0
NEW_LEVEL_VISITS = 4000.0  # at the baseline rate

# The engine reads `curious`, `baseline` and `rate` (visits a second, 0 until known). All start as zeros.
BURSTS = record(
    baseline="f8",
    rate="f8",
    allowed="f8",  # the baseline with its margins, which runs are judged against
    ratio="f8",  # of a burst's rate to `allowed`
    log_ratio="f8",
    pace=_pace.PACE,
    calm=BASELINE,
    ring=("f8", WINDOW),
    seen="i8",
    waiting="f8",  # visits since time last moved
    run=TALLY,  # the latest visits, for as long as they speak for the other state
    slack="f8",  # the most disorder during the run
    current=TALLY,  # roughly the last twenty visits
    surge=TALLY,  # this burst's last few hundred visits
    lasted="f8",  # seconds of this burst
    settling="f8",  # seconds still to sit out
    count="i4",  # bursts so far
    curious="?",
    hurried="?",  # the Gamma-quantile test fired for one of the waiting visits
)


@inlined
def _evidence(bursts: Record, leeway: float) -> float:
    """The run's log likelihood ratio for the other state, giving this one `leeway` seconds of benefit."""
    lean, ratio = -1.0 if bursts.curious else 1.0, bursts.ratio
    seconds = bursts.run.seconds + lean * leeway
    return lean * (bursts.run.visits * bursts.log_ratio - (ratio - 1.0) * bursts.allowed * seconds)


@compiled
def _set_baseline(bursts: Record, baseline: float, is_given: bool) -> None:
    calm = bursts.calm
    margin = min(MOST_MARGIN, RAGGED_MARGIN * _baseline.raggedness(calm)) if calm.dispersion else 0.0
    if not is_given:
        margin += 1.0 / math.sqrt(calm.recent.visits)  # the estimate's standard error
    bursts.baseline = baseline
    bursts.ratio, bursts.log_ratio = RATIO, math.log(RATIO)
    bursts.allowed = (1.0 + margin) * (baseline if is_given else max(baseline, LULL * rate(calm.slow)))


@compiled
def _is_proven(bursts: Record, is_given: bool) -> bool:
    calm = bursts.calm
    if bursts.curious:
        needed = END_EVIDENCE + math.log1p(bursts.lasted * bursts.baseline)
    elif is_given or (calm.past.visits >= LEAST_HISTORY and calm.past.seconds > 20.0 * bursts.slack):
        needed = START_EVIDENCE + CAUTION * math.log(50.0 + calm.past.visits / (1.0 + bursts.count))
    else:
        return False
    # Visits that are late by `slack` on average are spread over twice as long.
    evidence = _evidence(bursts, 2.0 * bursts.slack)
    if not bursts.curious:  # a burst far over RATIO is proven sooner by testing for a far higher rate
        expected = bursts.allowed * (bursts.run.seconds + 2.0 * bursts.slack)
        evidence = max(evidence, bursts.run.visits * math.log(STEEP) - (STEEP - 1.0) * expected - 0.7)
    return evidence > needed * max(1.0, calm.dispersion - 0.5)


@inlined
def _is_new_level(bursts: Record) -> bool:
    """A burst has become the norm once it is long, or much longer than all the calm before it."""
    displaced = bursts.lasted * bursts.baseline
    if displaced < NEW_LEVEL_VISITS and bursts.lasted * bursts.rate < 50.0 * NEW_LEVEL_VISITS:
        return False
    return bursts.lasted > NEW_LEVEL_SECONDS or displaced > 2.0 * (bursts.calm.past.visits + NEW_LEVEL_VISITS)


@compiled
def _switch(bursts: Record, baseline: float, current: float, is_given: bool) -> None:
    bursts.curious = not bursts.curious
    bursts.count += bursts.curious
    bursts.rate, bursts.lasted = current, 0.0
    add(bursts.current, WINDOW, WINDOW / current, 0.0)
    clear(bursts.run)
    clear(bursts.surge)
    _baseline.adopt(bursts.calm, baseline)  # which forgets a burst's first visits
    _set_baseline(bursts, baseline, is_given)


@inlined
def _follow_surge(bursts: Record) -> None:
    """Tests for the end against the burst's present rate, so that a fading one does not flicker."""
    add(bursts.surge, bursts.run.visits, bursts.run.seconds, 1.0)
    if bursts.surge.visits > 64.0:
        bursts.ratio = min(max(0.7 * rate(bursts.surge) / bursts.allowed, LEAST_RATIO), 1.5 * RATIO)
        bursts.log_ratio = math.log(bursts.ratio)
        add(bursts.surge, 0.0, 0.0, 0.5)


@inlined
def _count(bursts: Record, visits: float, seconds: float) -> None:
    if bursts.calm.past.visits >= LEAST_HISTORY or bursts.curious:
        longest = LONGEST_GAP * max(visits, bursts.calm.dispersion) + 2.0 * bursts.slack * bursts.baseline
        if bursts.curious and not bursts.run.visits:
            longest /= 6.0  # one gap may be a wrong timestamp, and must not end a burst
        if seconds * bursts.baseline > longest:
            seconds = longest / bursts.baseline
    add(bursts.run, visits, seconds, 1.0)
    add(bursts.current, visits, seconds, 1.0 - min(0.05 * visits, seconds / (seconds + 4.0 * bursts.slack)))
    bursts.rate = rate(bursts.current)
    if bursts.curious:
        bursts.lasted += seconds
    else:
        add(bursts.calm.cell, visits, seconds, 1.0)


@inlined
def _judge(bursts: Record, loyal_rate: float, agreed: bool) -> None:
    is_given, evidence = loyal_rate > 0.0, _evidence(bursts, 0.0)
    if _baseline.has_full_cell(bursts.calm, bursts.pace.disorder):
        _baseline.learn_cell(bursts.calm, bursts.pace.disorder)
        is_young = bursts.calm.past.seconds <= 20.0 * bursts.slack
        if bursts.baseline and (is_given or (evidence > SUSPICION and not is_young)):
            _set_baseline(bursts, bursts.baseline, is_given)
        else:
            _set_baseline(bursts, rate(bursts.calm.recent), is_given)
            evidence = 0.0 if is_young else evidence
    if evidence > SUSPICION and agreed and _is_proven(bursts, is_given):
        _switch(bursts, bursts.baseline, rate(bursts.run), is_given)
    elif bursts.curious and not is_given and _is_new_level(bursts):
        _switch(bursts, bursts.rate, bursts.rate, is_given)
    elif bursts.curious and evidence <= 0.0:
        _follow_surge(bursts)
    goes_on = 1.0 * (evidence > 0.0) * (bursts.baseline > 0.0)  # a branch here could not be predicted
    add(bursts.run, 0.0, 0.0, goes_on)
    bursts.slack *= goes_on


@compiled
def observe(bursts: Record, ts: float, loyal_rate: float) -> None:
    """Takes one visit. `loyal_rate` is the user's, or 0 to learn it."""
    if loyal_rate and loyal_rate != bursts.baseline:
        _set_baseline(bursts, loyal_rate, loyal_rate > 0.0)
    seconds = _pace.advance(bursts.pace, ts, bursts.rate)
    if seconds < 0.0 or bursts.settling > 0.0:
        bursts.settling -= max(0.0, seconds)
        bursts.waiting = 0.0
        return
    # Only a run needs the test's verdict. Given no rate, it just notes the time.
    tested = bursts.baseline * (bursts.run.visits + bursts.waiting >= (1.0 if bursts.curious else 5.0))
    hurried = gamma_quantile.is_curious(bursts.ring, bursts.seen, bursts.pace.latest, tested, QUANTILE)
    bursts.seen += 1
    bursts.waiting += 1.0
    bursts.hurried |= hurried
    bursts.slack = max(bursts.slack, bursts.pace.disorder)
    if seconds > 0.0:  # visits that share a timestamp, or are late, are judged together once time moves
        _count(bursts, bursts.waiting, seconds)
        _judge(bursts, loyal_rate, not hurried if bursts.curious else bursts.hurried)
        bursts.waiting, bursts.hurried = 0.0, False


@compiled
def interrupt(bursts: Record) -> None:
    """A visit was skipped as stale, so the next ones say nothing about the rate."""
    _pace.restart(bursts.pace)
    bursts.settling = SETTLING
    clear(bursts.run)
