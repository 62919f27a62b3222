"""Each arm's detector of lasting changes in its click rate, which feeds `changes`."""

from streamapp.compiled import Record, compiled, record
from streamapp.detectors import cusum

# After an alarm the engine reads the click rates `before` and `after`. All start as zeros.
SHIFTS = record(cusum=cusum.CUSUM, before="f4", after="f4")


@compiled
def alarms(shifts: Record, reward: float) -> bool:
    """Takes an arm's next settled reward, and starts over after an alarm."""
    shifts.after += (reward - shifts.after) / 50.0
    if not cusum.alarms(shifts.cusum, reward, 100.0, 0.1, 20.0):
        return False
    shifts.before = shifts.cusum.reference
    cusum.reset(shifts.cusum)
    return True
