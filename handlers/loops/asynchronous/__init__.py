"""Workers that push gradients to one host and pull its weights, with no barrier between them."""
