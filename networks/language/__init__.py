"""A pretrained language model as a policy."""
