"""The search algorithms, and the tree and state that they share."""
