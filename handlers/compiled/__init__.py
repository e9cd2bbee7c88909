"""The compiled loop, and what learners need in order to live on a device."""
