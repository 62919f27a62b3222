"""The deterministic core: no I/O and no global random state."""
