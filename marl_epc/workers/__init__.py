"""Where and when games are played."""
