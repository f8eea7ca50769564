"""Each job of the speed table, beside its peer."""
