"""The compiled time loop: a step, written once in PyTorch, becomes machine code."""
