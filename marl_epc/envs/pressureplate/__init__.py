"""PressurePlate, by Trevor McInroe: a grid world of rooms in a row. Each agent but the last must
stand on a plate to hold a door open, so that the last one can reach the treasure."""
