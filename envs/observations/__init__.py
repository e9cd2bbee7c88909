"""How an environment's observations become the frames and vectors that a network sees."""
