"""The particle games, in which discs move in a square: Food Collection, Grassland and Adversarial
Battle from the EPC paper, and Spread from the MADDPG paper. `world.py` has their shared physics."""
