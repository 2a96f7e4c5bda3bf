"""Trained teams: as data, at play, scored and filmed."""
