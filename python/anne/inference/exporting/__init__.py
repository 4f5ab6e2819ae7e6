"""A classifier as one ONNX file, with its encoder and scaling inside. It starts at `api.py`."""
