"""The training of one team: the loop in game.py, the parts that it calls, and what learners
share."""
