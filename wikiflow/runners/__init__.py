"""Runners schedule tasks and move their blocks."""
