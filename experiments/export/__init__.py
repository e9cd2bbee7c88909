"""A trained policy as a pure function, and as an ONNX file."""
