"""Checks that need no draws, and hold to rounding."""
