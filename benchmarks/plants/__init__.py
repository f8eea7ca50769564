"""Accuracy on the example plants, one module a family. Each has `report(seeds)`."""
