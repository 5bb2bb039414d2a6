"""Scores, reports and studies."""
