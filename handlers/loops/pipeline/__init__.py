"""The pipelined loop: environments on the host, and all of the learner on the devices."""
