"""Run and analyse studies, which train several sets of options (conditions) with several seeds
each."""
