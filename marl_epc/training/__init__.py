"""One game: the loop that trains one team with any learner."""
