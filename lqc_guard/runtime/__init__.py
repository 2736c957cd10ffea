"""Model folders and ONNX sessions."""
