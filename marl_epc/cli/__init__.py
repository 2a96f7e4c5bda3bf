"""The command line: the training command that every learner shares, and the commands of `python -m
marl_epc`."""
