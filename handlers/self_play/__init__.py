"""What games of several agents need: each seat's own decisions, pools of policies, and matches."""
