"""What the report calls the study's parts, methods and measures."""

PARTS = {
    "plates8": "PressurePlate (small)",
    "plates24": "PressurePlate (large)",
    "food24": "Food Collection (large)",
    "grassland40": "Grassland (large)",
    "battle32": "Battle (large)",
    "authors": "The authors' settings",
    "smax": "StarCraft battles",
    "swarm": "Swarm",
    "food": "Food Collection",
    "grassland": "Grassland",
    "battle": "Battle",
    "paper": "Food, most of the authors' settings",
    "crowd": "PressurePlate, MAPPO",
    "maddpg": "PressurePlate, MADDPG",
    "eight": "PressurePlate, defaults",
    "bare": "PressurePlate, no aids",
    "official": "Official levels",
    "poor": "Poor settings",
}
METHODS = {
    "random": "Random play",
    "mlp": "MADDPG (MLP)",
    "meanfield": "Mean-field",
    "scratch": "Scratch",
    "tuned": "Scratch, retuned",
    "vanilla": "Vanilla",
    "best": "Best of k",
    "epc": "EPC",
    "bold": "Vanilla, bold",
    "scratch-clone": "Scratch, cloned",
    "vanilla-clone": "Vanilla, cloned",
    "epc-clone": "EPC, cloned",
    "long": "Long vanilla",
    "mutate": "EPC with mutation",
    "search": "Random search",
    "mappo": "MAPPO",
    "ippo": "IPPO",
    "teamippo": "IPPO (team reward)",
    "wide": "MAPPO (wide MLP)",
    "kan": "MAPPO (KAN)",
    "maddpg": "MADDPG (attention)",
}
CONTROLLED = ("scratch", "vanilla", "best", "epc")
"""The methods of the study's parts that test evolution."""
GAMES = ("food", "grassland", "battle")
"""The parts that are the paper's games."""
GAME_METHODS = ("mlp", "meanfield", "scratch", "vanilla", "epc", "long")
LEARNERS = ("mappo", "wide", "kan", "ippo", "teamippo", "maddpg", "mlp")
"""The methods on the official levels."""
CONTRASTS = {
    "misaligned": "Best breeder \N{MINUS SIGN} fittest",
    "heritable": "Fittest \N{MINUS SIGN} the others",
    "mixing": "Two parents \N{MINUS SIGN} one",
}
MEASURES = {
    "success_rate": "Success, %",
    "coverage": "Coverage, %",
    "mean_return": "Return",
    "relative_return": "Return, % of the second method's",
    "score": "Score",
}
