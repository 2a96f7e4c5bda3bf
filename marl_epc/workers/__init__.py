"""Decide where and when games are trained: in this process, in child processes, or on Ray.

A *game* is the training of one team in one stage of the curriculum, and a *worker* is a process
that trains one game at a time.
"""
