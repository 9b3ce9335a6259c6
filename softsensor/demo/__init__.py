"""A simulated plant, a broker for it and the real daemon."""
