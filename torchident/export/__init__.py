"""Deployment: a model's step in physical units as C, as ONNX, or for python-control."""

from torchident.export.c import to_c
from torchident.export.control import linearize, to_control, to_module
from torchident.export.fractional import approximate
from torchident.export.onnx import to_onnx

__all__ = ["approximate", "linearize", "to_c", "to_control", "to_module", "to_onnx"]
