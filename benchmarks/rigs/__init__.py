"""The search beside the peers, on simulated rigs of the kinds that engineers bring."""
