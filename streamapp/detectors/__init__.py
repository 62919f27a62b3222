"""Detectors of bursts in traffic and of shifts in rewards."""
