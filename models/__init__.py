"""Recipes that fetch or export real models, with ONNX Runtime's answers beside them."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
