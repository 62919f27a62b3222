"""Worlds, back-tests, off-policy estimates and their reports."""
