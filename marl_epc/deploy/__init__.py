"""Export a trained team, or one of its agents, as an ONNX graph from observations to actions."""
