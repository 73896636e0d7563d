"""AB-MCTS-M."""
