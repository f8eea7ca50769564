"""The peers' side. It runs in their environment, and imports each peer only where it is used."""
