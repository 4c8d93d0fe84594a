"""A model as ONNX."""
