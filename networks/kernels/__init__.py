"""Layers in C++ for x86 processors, behind `jax.ffi`. Each has a plain form, which serves everywhere else."""
