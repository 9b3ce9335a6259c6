"""The engine, driven by history files."""
